#include "proto/base/units.h"
#include "tools/ctl/output.h"

static int create(struct ctl *ctl)
{
	SCOPED(services_put, put);
	if (service_from_flags(ctl, ARRAY_ADD(&put.services), &ctl->err) < 0)
		return -EINVAL;
	return ctl_change(ctl, METHOD_SERVICES_PUT, &put, AWAIT_SERVICES);
}

static void write_replicas(json_t *row, struct buffer *cell)
{
	buffer_printf(cell, "%lld/%lld", row_number(row, "running"), row_number(row, "replicas"));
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

static int list(struct ctl *ctl)
{
	static const struct column columns[] = {
		{ "ID", "id" },
		{ "NAME", "name" },
		{ "MODE", "mode" },
		{ "REPLICAS", .write = write_replicas },
		{ "VERSION", "version" },
		{ "PORTS", .write = write_ports },
		{ 0 },
	};
	return print_listing(ctl, METHOD_SERVICE_LIST, &(struct query){ 0 }, columns);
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

const struct ctl_command service_commands[] = {
	{ "create", "--name NAME --process -- COMMAND [ARG...]", "create a service", create, COMMAND_CHANGES, 1,
	  ANY_NUMBER, create_options, true },
	{ "ls", "", "list services", list, COMMAND_READS },
	{ "ps", "SERVICE...", "list services' tasks", list_tasks, COMMAND_READS, 1, ANY_NUMBER, task_list_options },
	{ "inspect", "SERVICE...", "show services with their specs", inspect, COMMAND_READS, 1, ANY_NUMBER },
	{ "scale", "SERVICE=COUNT...", "set the number of replicas", scale, COMMAND_CHANGES, 1, ANY_NUMBER },
	{ "logs", "SERVICE...", "print the output of services' tasks, merged by time", logs, COMMAND_READS, 1,
	  ANY_NUMBER, log_options },
	{ "explain", "SERVICE", "show why a task waits, or where the next would go and why", ctl_explain, COMMAND_READS,
	  1, 1, explain_options },
	{ "rm", "SERVICE...", "remove services and stop their tasks", remove_services, COMMAND_CHANGES, 1, ANY_NUMBER },
	{ 0 },
};
