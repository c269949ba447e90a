/* The commands of the noun `task`. */
#include "proto/base/text.h"
#include "tools/ctl/output/output.h"
#include "tools/ctl/output/usage_cells.h"

#define ALL_OPTION                                                                                                     \
	{                                                                                                              \
		"all", NULL, "ended tasks too", 'a'                                                                    \
	}

const struct option_row task_list_options[] = { ALL_OPTION, { 0 } };

int ctl_print_tasks(struct ctl *ctl, const struct query *query)
{
	static const struct column columns[] = {
		{ "ID", "id" },           { "NAME", .write = write_task_name },
		{ "NODE", "node" },       { "DESIRED", "desired" },
		{ "STATE", "state" },     { "PID", "pid" },
		{ "CPUS", "cpus" },       { "MEMS", "mems" },
		{ "MESSAGE", "message" }, { 0 },
	};
	struct query with_history = *query;
	with_history.all = option_given(&ctl->options, "all");
	ARRAY_EACH(use, &ctl->options.used)
		with_history.all |= text_equal(use->row->name, "filter") && strstr(use->value, "=shutdown");
	return print_listing(ctl, METHOD_TASK_LIST, &with_history, columns);
}

static int list(struct ctl *ctl)
{
	AUTO(string_array_clear) string_array services = { 0 };
	option_values(&ctl->options, "service", &services);
	return ctl_print_tasks(
		ctl, &(struct query){ .services = services, .node = (char *)option_value(&ctl->options, "node") });
}

static int inspect(struct ctl *ctl)
{
	return print_listing(ctl, METHOD_TASK_LIST, &(struct query){ ctl->operands }, NULL);
}

static int stats(struct ctl *ctl)
{
	static const struct column columns[] = {
		{ "ID", "id" },
		{ "NAME", .write = write_task_name },
		{ "NODE", "node" },
		{ "STATE", "state" },
		{ "CPUS", "cpus" },
		{ "CPU USED", .write = write_cpu_used },
		{ "CPU LIMIT", .write = write_cpu_limit },
		{ "MEMORY USED", .write = write_memory_used },
		{ "MEMORY LIMIT", .write = write_memory_limit },
		{ 0 },
	};
	AUTO(string_array_clear) string_array services = { 0 };
	option_values(&ctl->options, "service", &services);
	struct query query = { ctl->operands, .services = services,
			       .node = (char *)option_value(&ctl->options, "node") };
	if (query.names.count > 0 && (services.count > 0 || query.node))
		return error_set(&ctl->err, -EINVAL, "give either tasks, or --service and --node");
	return print_listing(ctl, METHOD_TASK_STATS, &query, columns);
}

static int logs(struct ctl *ctl)
{
	return ctl_print_logs(ctl, &(struct query){ ctl->operands });
}

static int restart(struct ctl *ctl)
{
	return ctl_change(ctl, METHOD_TASKS_RESTART, &(struct tasks_restart){ ctl->operands }, AWAIT_RESTARTS);
}

static const struct option_row filter_options[] = {
	{ "service", "SERVICE", "only this service's" },
	{ "node", "NODE", "only this node's" },
	{ 0 },
};

const struct ctl_command task_commands[] = {
	{ .verb = "ls",
	  .usage = "",
	  .summary = "list the tasks that have not ended",
	  .run = list,
	  .kind = COMMAND_READS,
	  .least_operands = 0,
	  .most_operands = 0,
	  .options = filter_options,
	  .more_options = task_list_options },
	{ .verb = "inspect",
	  .usage = "TASK...",
	  .summary = "show tasks, named by id or as SERVICE.SLOT",
	  .run = inspect,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER },
	{ .verb = "stats",
	  .usage = "[TASK...]",
	  .summary = "show the CPU and memory that tasks use now",
	  .run = stats,
	  .kind = COMMAND_READS,
	  .least_operands = 0,
	  .most_operands = ANY_NUMBER,
	  .options = filter_options },
	{ .verb = "verify",
	  .usage = "TASK...",
	  .summary = "check tasks' CPUs, memory nodes, devices and cookies against the kernel",
	  .run = ctl_verify,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER },
	{ .verb = "logs",
	  .usage = "TASK...",
	  .summary = "print tasks' output",
	  .run = logs,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER,
	  .options = log_options },
	{ .verb = "restart",
	  .usage = "TASK...",
	  .summary = "replace tasks with new ones, in their services' update order",
	  .run = restart,
	  .kind = COMMAND_CHANGES,
	  .shows_progress = true,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER },
	{ .verb = "exec",
	  .usage = "TASK [--] COMMAND [ARG...]",
	  .summary = "run a command in a task, and exit with its status",
	  .run = ctl_exec,
	  .kind = COMMAND_READS,
	  .least_operands = 2,
	  .most_operands = ANY_NUMBER,
	  .options = exec_options,
	  .operands_are_a_command = true },
	{ .verb = "cp",
	  .usage = "SOURCE TARGET",
	  .summary = "copy a file or a directory into or out of a task; one side is TASK:PATH, and the other a path, "
		     "or - for a tar stream",
	  .run = ctl_copy,
	  .kind = COMMAND_READS,
	  .least_operands = 2,
	  .most_operands = 2,
	  .options = copy_options },
	{ 0 },
};
