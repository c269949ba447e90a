/* Log entries, applied to a live state. Whatever they leave must survive a snapshot. */
#include "manager/api/api.h"
#include "store/state/snapshot.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/world.h"

static struct buffer base;

/* A manager checks these before they enter the log, and `apply` relies on that. */
static bool would_be_refused(const struct command *command)
{
	SCOPED(services_put, put);
	SCOPED(node, node);
	SCOPED(node_report, report);
	struct error err;
	if (command->op == OP_SERVICES_PUT && schema_unpack(&services_put_schema, command->payload, &put, &err) == 0)
		return check_services_put(&put, &err) < 0;
	if (command->op == OP_NODE_JOIN && schema_unpack(&node_schema, command->payload, &node, &err) == 0)
		return node_description_check(&node.description, &err) < 0;
	if (command->op == OP_NODE_REPORT && schema_unpack(&node_report_schema, command->payload, &report, &err) == 0)
		return report.description && node_description_check(report.description, &err) < 0;
	return false;
}

void fuzz_one(struct bytes input)
{
	SCOPED(entry, entry);
	struct error err;
	if (schema_unpack(&entry_schema, input, &entry, &err) < 0)
		return;
	ARRAY_EACH(command, &entry.commands)
		if (would_be_refused(command))
			return;
	AUTO(state_clear) struct state state = { 0 };
	int r = state_restore(&state, 1, buffer_view(&base), &err);
	assert(r == 0);
	if (state_apply(&state, 2, input, NULL, NULL, &err) < 0)
		return;
	AUTO_BUFFER struct buffer before = { 0 };
	AUTO_BUFFER struct buffer after = { 0 };
	state_save(&state, &before);
	r = state_restore(&state, 2, buffer_view(&before), &err);
	state_save(&state, &after);
	assert(r == 0 && bytes_equal(buffer_view(&before), buffer_view(&after)));
}

static void seed(enum op op, const void *payload)
{
	SCOPED(entry, entry);
	entry = (struct entry){ ENTRY_FORMAT, world.now_ms, 1 };
	ARRAY_PUSH(&entry.commands, command_make(op + 1, op, payload));
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&entry_schema, &entry, &packed);
	fuzz_seed(buffer_view(&packed));
}

static void seed_plan(const struct plan *plan)
{
	if (plan_size(plan) > 0)
		seed(OP_PLAN, plan);
}

void fuzz_begin(void)
{
	fuzz_populate_world();
	state_save(&world.state, &base);
	struct node *node = &node_named("n1")->node;
	const struct task *task = &node_named("n1")->tasks->task;
	struct service_definition service = { .name = "s_web",
					      .spec = service_current(&service_named("fast")->service)->spec };
	struct binding binding = { task_in("web", 3)->task.id, node->id, { "1-2" } };
	seed(OP_SERVICES_PUT, &(struct services_put){ "s", true, { &service, 1 } });
	seed(OP_SERVICES_SCALE, &(struct services_scale){ { &(struct service_scale){ "s_web", 1 }, 1 } });
	seed(OP_SERVICES_REMOVE, &(struct removal){ { (char *[]){ "s_web" }, 1 } });
	seed(OP_STACKS_REMOVE, &(struct removal){ { (char *[]){ "s" }, 1 } });
	seed(OP_NODES_REMOVE, &(struct removal){ { (char *[]){ "n1" }, 1 }, true });
	seed(OP_NODE_JOIN, &(struct node){ .id = 7, .name = "n3", .description = node->description });
	seed(OP_NODE_UPDATE, &(struct node_update){ .node = "n1",
						    .sets_availability = true,
						    .availability = AVAILABILITY_DRAIN,
						    .add_labels = node->description.labels });
	seed(OP_NODE_REPORT, &(struct node_report){ node->id,
						    &node->description,
						    { &(struct task_status){ task->id, TASK_FAILED }, 1 } });
	seed(OP_MANAGER_ADD, &(struct manager_record){ .id = 2, .name = "m2", .address = "m2:1" });
	seed(OP_PLAN, &(struct plan){ .bindings = { &binding, 1 }, .generation = world.state.generation });
	world.before_plan = seed_plan;
	lose_node("n2");
	scale("fast", 2);
}
