/* The commands of the noun `node`. */
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "tools/ctl/flags/flag_parts.h"
#include "tools/ctl/output/output.h"
#include "tools/ctl/output/usage_cells.h"

static void write_memory(json_t *row, struct buffer *cell)
{
	buffer_add_text(cell, size_text((uint64_t)row_number(row, "memory_bytes")).text);
}

static void write_labels(json_t *row, struct buffer *cell)
{
	const char *key;
	json_t *value, *labels = json_object_get(row, "labels");
	json_object_foreach(labels, key, value) {
		if (!text_equal(key, HOSTNAME_LABEL)) {
			buffer_separate(cell, ",");
			buffer_printf(cell, "%s=%s", key, json_string_value(value));
		}
	}
}

static void write_taints(json_t *row, struct buffer *cell)
{
	size_t index;
	json_t *taint, *taints = json_object_get(row, "taints");
	json_array_foreach(taints, index, taint) {
		buffer_separate(cell, ",");
		buffer_printf(cell, "%s:%s", row_text(taint, "key"), row_text(taint, "effect"));
	}
}

static void write_conditions(json_t *row, struct buffer *cell)
{
	size_t index;
	json_t *condition, *conditions = json_object_get(row, "conditions");
	json_array_foreach(conditions, index, condition) {
		buffer_separate(cell, "; ");
		buffer_printf(cell, "%s: %s", row_text(condition, "name"), row_text(condition, "message"));
	}
}

static int list(struct ctl *ctl)
{
	static const struct column columns[] = {
		{ "ID", "id" },
		{ "NAME", "name" },
		{ "STATE", "state" },
		{ "AVAILABILITY", "availability" },
		{ "ADDRESS", "address" },
		{ "CPUS", "cpus" },
		{ "MEMORY", .write = write_memory },
		{ "CPU USED", .write = write_cpu_used },
		{ "MEMORY USED", .write = write_memory_used },
		{ "ENFORCEMENT", "enforcement" },
		{ "TASKS", "active_tasks" },
		{ "TAINTS", .write = write_taints },
		{ "LABELS", .write = write_labels },
		{ "RELEASE", "release" },
		{ "ROLE", "role" },
		{ "CONDITIONS", .write = write_conditions },
		{ 0 },
	};
	return print_listing(ctl, METHOD_NODE_LIST, &(struct query){ 0 }, columns);
}

static int inspect(struct ctl *ctl)
{
	return print_listing(ctl, METHOD_NODE_INSPECT, &(struct query){ ctl->operands }, NULL);
}

static int list_tasks(struct ctl *ctl)
{
	return ctl_print_tasks(ctl, &(struct query){ .node = ctl->operands.count > 0 ? ctl->operands.items[0] : NULL });
}

static int read_taints(struct ctl *ctl, const char *option, bool effect_is_optional, taint_array *taints)
{
	ARRAY_EACH(use, &ctl->options.used)
		if (text_equal(use->row->name, option) &&
		    taint_parse(use->value, effect_is_optional, ARRAY_ADD(taints), &ctl->err) < 0)
			return error_prefix(&ctl->err, -EINVAL, "--%s", option);
	return 0;
}

static int update(struct ctl *ctl)
{
	SCOPED(node_update, request);
	request.node = xstrdup(ctl->operands.items[0]);
	request.sets_availability = option_given(&ctl->options, "availability");
	request.sets_role = option_given(&ctl->options, "role");
	if (option_choice(&ctl->options, "availability", availability_names, &request.availability, &ctl->err) < 0 ||
	    option_choice(&ctl->options, "role", node_role_names, &request.role, &ctl->err) < 0)
		return -EINVAL;
	flag_labels_read(&ctl->options, "label-add", &request.add_labels);
	option_values(&ctl->options, "label-rm", &request.remove_labels);
	if (read_taints(ctl, "taint-add", false, &request.add_taints) < 0 ||
	    read_taints(ctl, "taint-rm", true, &request.remove_taints) < 0)
		return -EINVAL;
	if (schema_equal(&node_update_schema, &request, &(struct node_update){ request.node }))
		return error_set(&ctl->err, -EINVAL,
				 "expected --availability, --role, or a label or taint to add or remove");
	return ctl_change(ctl, METHOD_NODE_UPDATE, &request,
			  request.availability == AVAILABILITY_DRAIN ? AWAIT_DRAIN : AWAIT_NOTHING);
}

static int drain(struct ctl *ctl)
{
	struct node_update request = { ctl->operands.items[0], true, AVAILABILITY_DRAIN,
				       .stops_pinned = option_given(&ctl->options, "stop-pinned") };
	return ctl_change(ctl, METHOD_NODE_UPDATE, &request, AWAIT_DRAIN);
}

static int remove_nodes(struct ctl *ctl)
{
	return ctl_change(ctl, METHOD_NODES_REMOVE,
			  &(struct removal){ ctl->operands, option_given(&ctl->options, "force") }, AWAIT_NOTHING);
}

static const struct option_row update_options[] = {
	{ "availability", "active|pause|drain", "pause takes no new tasks; drain moves the present ones away too" },
	{ "role", "worker|manager", "what the constraint node.role sees; it starts or stops no manager" },
	{ "label-add", "KEY=VALUE", "set a label; it wins over the agent's own" },
	{ "label-rm", "KEY", "remove a label that was set this way" },
	{ "taint-add", "KEY[=VALUE]:EFFECT", "NoSchedule, PreferNoSchedule, or NoExecute, which also evicts" },
	{ "taint-rm", "KEY[:EFFECT]", "remove taints" },
	{ 0 },
};
static const struct option_row drain_options[] = {
	{ "stop-pinned", NULL,
	  "also stop the tasks whose volumes are on the node; they resume when it is active again" },
	{ 0 },
};
static const struct option_row remove_options[] = { { "force", NULL, "even if it is ready and has tasks", 'f' },
						    { 0 } };

const struct ctl_command node_commands[] = {
	{ .verb = "ls",
	  .usage = "",
	  .summary = "list nodes, with the CPU and memory that their tasks use",
	  .run = list,
	  .kind = COMMAND_READS },
	{ .verb = "inspect",
	  .usage = "NODE...",
	  .summary = "show nodes with their topology and what their tasks hold",
	  .run = inspect,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER },
	{ .verb = "ps",
	  .usage = "[NODE]",
	  .summary = "list a node's tasks, or every node's",
	  .run = list_tasks,
	  .kind = COMMAND_READS,
	  .least_operands = 0,
	  .most_operands = 1,
	  .options = task_list_options },
	{ .verb = "topology",
	  .usage = "[NODE...]",
	  .summary = "draw nodes' sockets, NUMA nodes, caches, cores and devices, and who holds them",
	  .run = ctl_topology,
	  .kind = COMMAND_READS,
	  .least_operands = 0,
	  .most_operands = ANY_NUMBER },
	{ .verb = "update",
	  .usage = "NODE",
	  .summary = "change a node's availability, role, labels or taints",
	  .run = update,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = 1,
	  .options = update_options },
	{ .verb = "drain",
	  .usage = "NODE",
	  .summary = "move a node's tasks away, each service in its update order, and wait",
	  .run = drain,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = 1,
	  .options = drain_options },
	{ .verb = "rm",
	  .usage = "NODE...",
	  .summary = "remove nodes; their agents stop their tasks and exit",
	  .run = remove_nodes,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER,
	  .options = remove_options },
	{ 0 },
};
