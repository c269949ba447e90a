/* The table of `ctl service` commands, and those of them that need no file of their own. */
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/messages/messages.h"
#include "tools/ctl/calls/images.h"
#include "tools/ctl/flags/container_flags.h"
#include "tools/ctl/flags/flag_parts.h"
#include "tools/ctl/flags/service_flags.h"
#include "tools/ctl/flags/service_options.h"
#include "tools/ctl/output/output.h"

static int create(struct ctl *ctl)
{
	SCOPED(services_put, put);
	struct service_definition *service = ARRAY_ADD(&put.services);
	service_definition_init(service);
	if (!option_given(&ctl->options, "name"))
		return error_set(&ctl->err, -EINVAL, "expected --name NAME");
	string_array command = ctl->operands;
	if (!option_given(&ctl->options, "process")) {
		spec_set_image(&service->spec, command.items[0]);
		command = (string_array){ command.items + 1, command.count - 1 };
	}
	service->name = xstrdup(option_value(&ctl->options, "name"));
	if (option_choice(&ctl->options, "mode", service_mode_names, &service->mode, &ctl->err) < 0 ||
	    service_apply_flags(&ctl->options, command, service, &ctl->err) < 0)
		return -EINVAL;
	return ctl_send_logins(ctl, &put) ?: ctl_change(ctl, METHOD_SERVICES_PUT, &put, AWAIT_SERVICES);
}

static void write_replicas(json_t *row, struct buffer *cell)
{
	if (strstr(row_text(row, "mode"), "job"))
		buffer_printf(cell, "%lld/%lld complete, %lld running", row_number(row, "completed"),
			      row_number(row, "replicas"), row_number(row, "running"));
	else
		buffer_printf(cell, "%lld/%lld", row_number(row, "running"), row_number(row, "replicas"));
	json_t *run = json_object_get(row, "last_run");
	if (json_is_string(json_object_get(run, "started")) && !json_is_string(json_object_get(run, "ended")))
		buffer_printf(cell, "; a run goes on since %.19sZ", row_text(run, "started"));
	if (row_number(run, "failed") > 0)
		buffer_add_text(cell, "; last run failed");
	if (json_is_string(json_object_get(row, "next_run")))
		buffer_printf(cell, "; next run %.19sZ", row_text(row, "next_run"));
}

static void write_version(json_t *row, struct buffer *cell)
{
	json_t *update = json_object_get(row, "update");
	bool is_rollback = json_is_true(json_object_get(update, "rollback"));
	buffer_printf(cell, "%lld", row_number(row, "version"));
	if (text_equal(row_text(update, "state"), "paused"))
		buffer_add_text(cell, " (paused)");
	else if (text_equal(row_text(update, "state"), "updating"))
		buffer_add_text(cell, is_rollback ? " (rolling back)" : " (updating)");
	else if (is_rollback)
		buffer_add_text(cell, " (rolled back)");
}

static void write_ports(json_t *row, struct buffer *cell)
{
	size_t index;
	json_t *port, *ports = json_object_get(row, "ports");
	json_array_foreach(ports, index, port) {
		if (row_number(port, "published") > 0) {
			buffer_separate(cell, ",");
			buffer_printf(cell, "%lld/%s", row_number(port, "published"), row_text(port, "protocol"));
		}
	}
}

int ctl_print_services(struct ctl *ctl, const struct query *query)
{
	static const struct column columns[] = {
		{ "ID", "id" },
		{ "NAME", "name" },
		{ "MODE", "mode" },
		{ "REPLICAS", .write = write_replicas },
		{ "VERSION", .write = write_version },
		{ "PORTS", .write = write_ports },
		{ 0 },
	};
	return print_listing(ctl, METHOD_SERVICE_LIST, query, columns);
}

static int list(struct ctl *ctl)
{
	return ctl_print_services(ctl, &(struct query){ 0 });
}

static int list_tasks(struct ctl *ctl)
{
	return ctl_print_tasks(ctl, &(struct query){ .services = ctl->operands });
}

static int inspect(struct ctl *ctl)
{
	return print_listing(ctl, METHOD_SERVICE_INSPECT, &(struct query){ ctl->operands }, NULL);
}

static int scale(struct ctl *ctl)
{
	SCOPED(services_scale, request);
	ARRAY_EACH(operand, &ctl->operands) {
		const char *equals = strchr(*operand, '=');
		if (!equals)
			return error_set(&ctl->err, -EINVAL, "expected SERVICE=COUNT, not \"%.80s\"", *operand);
		struct service_scale *one = ARRAY_ADD(&request.scales);
		one->service = xstrndup(*operand, (size_t)(equals - *operand));
		if (count_parse(equals + 1, 0, MOST_REPLICAS, &one->replicas, &ctl->err) < 0)
			return error_prefix(&ctl->err, -EINVAL, "%s", one->service);
	}
	return ctl_change(ctl, METHOD_SERVICES_SCALE, &request, AWAIT_SERVICES);
}

static int logs(struct ctl *ctl)
{
	return ctl_print_logs(ctl, &(struct query){ .services = ctl->operands, .all = true });
}

static int remove_services(struct ctl *ctl)
{
	return ctl_change(ctl, METHOD_SERVICES_REMOVE, &(struct removal){ ctl->operands }, AWAIT_SERVICES);
}

static int rebalance(struct ctl *ctl)
{
	return ctl_change(ctl, METHOD_SERVICE_REBALANCE, &(struct name_request){ ctl->operands.items[0] },
			  AWAIT_SERVICES);
}

static const struct option_row create_options[] = {
	{ "name", "NAME", "the service's name" },
	{ "process", NULL, "run the command on the node itself" },
	{ "mode", "replicated|global|replicated-job|global-job",
	  "a number of tasks (the default), or one on every node; a job's run until they complete" },
	{ 0 },
};

const struct ctl_command service_commands[] = {
	{ .verb = "create",
	  .usage = "--name NAME (IMAGE | --process -- COMMAND) [ARG...]",
	  .summary = "create a service",
	  .run = create,
	  .kind = COMMAND_CHANGES,
	  .shows_progress = true,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER,
	  .options = create_options,
	  .operands_are_a_command = true,
	  .more_options = service_options,
	  .fill_options = service_options_fill },
	{ .verb = "update",
	  .usage = "SERVICE [-- COMMAND [ARG...]]",
	  .summary = "change what the options name, and roll it out; a list is replaced whole, and `none` empties it",
	  .run = ctl_service_update,
	  .kind = COMMAND_CHANGES,
	  .shows_progress = true,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER,
	  .options = service_update_options,
	  .operands_are_a_command = false,
	  .more_options = service_options,
	  .fill_options = service_options_fill },
	{ .verb = "run",
	  .usage = "SERVICE [-- COMMAND [ARG...]]",
	  .summary = "run one extra task with a service's spec, and exit with its status",
	  .run = ctl_service_run,
	  .kind = COMMAND_ATTACHES,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER,
	  .options = run_options },
	{ .verb = "history",
	  .usage = "SERVICE",
	  .summary = "list a service's versions with their differences",
	  .run = ctl_service_history,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = 1 },
	{ .verb = "rollback",
	  .usage = "SERVICE",
	  .summary = "return to the last version that was good, or to any",
	  .run = ctl_service_rollback,
	  .kind = COMMAND_CHANGES,
	  .shows_progress = true,
	  .least_operands = 1,
	  .most_operands = 1,
	  .options = rollback_options },
	{ .verb = "rebalance",
	  .usage = "SERVICE",
	  .summary = "move the fewest tasks that even a service out",
	  .run = rebalance,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = 1 },
	{ .verb = "make-room",
	  .usage = "SERVICE",
	  .summary = "move the fewest tasks that let a service's waiting tasks, or its gang, fit",
	  .run = ctl_make_room,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = 1,
	  .options = make_room_options },
	{ .verb = "ls", .usage = "", .summary = "list services", .run = list, .kind = COMMAND_READS },
	{ .verb = "ps",
	  .usage = "SERVICE...",
	  .summary = "list services' tasks",
	  .run = list_tasks,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER,
	  .options = task_list_options },
	{ .verb = "inspect",
	  .usage = "SERVICE...",
	  .summary = "show services with their specs",
	  .run = inspect,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER },
	{ .verb = "scale",
	  .usage = "SERVICE=COUNT...",
	  .summary = "set the number of replicas",
	  .run = scale,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER },
	{ .verb = "logs",
	  .usage = "SERVICE...",
	  .summary = "print the output of services' tasks, merged by time",
	  .run = logs,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER,
	  .options = log_options },
	{ .verb = "explain",
	  .usage = "SERVICE",
	  .summary = "show why a task waits, or where the next would go and why",
	  .run = ctl_explain,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = 1,
	  .options = explain_options },
	{ .verb = "rm",
	  .usage = "SERVICE...",
	  .summary = "remove services and stop their tasks",
	  .run = remove_services,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER },
	{ 0 },
};
