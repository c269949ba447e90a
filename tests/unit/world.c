#include "tests/unit/world.h"

#include <xxhash.h>

#include "proto/base/id.h"
#include "proto/base/log.h"
#include "proto/base/units.h"
#include "proto/stack/stack.h"
#include "store/state/lookup.h"
#include "store/state/snapshot.h"

struct world world;

static void on_task(void *data, const struct task_info *task)
{
	planner_task_changed(&world.planner, task);
}

static void on_service(void *data, const struct service_info *service)
{
	planner_service_changed(&world.planner, service);
}

static void on_node(void *data, const struct node_info *node)
{
	planner_node_changed(&world.planner, node);
}

static void on_volumes(void *data)
{
	planner_room_changed(&world.planner);
}

static void on_all(void *data)
{
	planner_all_changed(&world.planner);
}

int world_setup(void **unused)
{
	log_silence();
	world = (struct world){ .state.observer = { .data = NULL,
						    .task_changed = on_task,
						    .service_changed = on_service,
						    .node_changed = on_node,
						    .room_changed = on_volumes,
						    .cluster_changed = on_all,
						    .replaced = on_all },
				.now_ms = 1000000000,
				.agents_start = true,
				.agents_stop = true };
	planner_set_term(&world.planner, 1);
	struct cluster cluster = { .id = 1,
				   .version = CLUSTER_VERSION,
				   .epoch = 1,
				   .settings = { DEFAULT_NODE_TIMEOUT_MS, DEFAULT_TASK_HISTORY } };
	return run(OP_CLUSTER_INIT, &(struct cluster_init){ cluster, { .id = 1, .name = "m1", .address = "m1:1" } });
}

int world_teardown(void **unused)
{
	state_clear(&world.state);
	planner_set_term(&world.planner, 0);
	schema_clear(&outcome_schema, &world.outcome);
	return 0;
}

/* Digests are dear, so a program checks only its first commands, and only in small worlds. */
enum { MOST_COMMANDS_DIGESTED = 1000, MOST_RECORDS_DIGESTED = 40 };

/* A hash of the records that a service's revisions answer for. */
static uint64_t digest_of(const struct service_info *service)
{
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&service_schema, &service->service, &packed);
	SERVICE_TASKS_EACH(task, service)
		schema_pack(&task_schema, &task->task, &packed);
	OBJECTS_EACH(network, network, &world.state.networks) {
		struct network shown = *network;
		shown.last_allotted = 0; /* it moves with every task, and only `apply` reads it */
		schema_pack(&network_schema, &shown, &packed);
	}
	return XXH3_64bits(packed.data, packed.size);
}

int run_as(uint64_t id, enum op op, const void *payload)
{
	static unsigned digested;
	const struct state *state = &world.state;
	bool is_small = state->tasks.count + HASH_COUNT(state->services) <= MOST_RECORDS_DIGESTED;
	bool digests_it = is_small && (op == OP_PLAN || op == OP_NODE_REPORT) && digested++ < MOST_COMMANDS_DIGESTED;
	AUTO_ARRAY id_array ids = { 0 };
	AUTO_ARRAY id_array digests = { 0 };
	TABLE_EACH(service, digests_it ? state->services : NULL) {
		ARRAY_PUSH(&ids, service->service.id);
		ARRAY_PUSH(&digests, digest_of(service));
	}
	state_run(&world.state, id != 0 ? id : id_next(&world.seed), op, payload, world.now_ms, &world.outcome);
	/* Docker's listings keep what they have written of a service until a revision rises. */
	for (size_t i = 0; i < ids.count && state->common_revision != state->revision; i++) {
		const struct service_info *service = state_service(state, ids.items[i]);
		if (service && service->revision != state->revision && digest_of(service) != digests.items[i])
			fail_msg("%s has changed, and its revision has not", service->service.name);
	}
	return status_to_code(world.outcome.status);
}

int run(enum op op, const void *payload)
{
	return run_as(0, op, payload);
}

static bool agents_act(void)
{
	bool acted = false;
	TABLE_EACH(node, world.state.nodes) {
		SCOPED(node_report, report);
		report.node = node->node.id;
		NODE_TASKS_EACH(info, node) {
			const struct task *task = &info->task;
			if (task_holds(task) && task->desired != DESIRED_RUNNING && world.agents_stop)
				*ARRAY_ADD(&report.statuses) = (struct task_status){ task->id, TASK_SHUTDOWN };
			else if (task->state == TASK_ASSIGNED && world.agents_start)
				*ARRAY_ADD(&report.statuses) =
					(struct task_status){ task->id, TASK_RUNNING, .pid = 100 };
		}
		if (report.statuses.count > 0 && node->node.state == NODE_READY)
			acted = run(OP_NODE_REPORT, &report) == 0;
	}
	return acted;
}

void settle(void)
{
	for (int rounds = 0; rounds < 1000; rounds++) {
		SCOPED(plan, plan);
		planner_plan(&world.planner, &world.state, world.now_ms, world.now_ms, &plan);
		if (plan_size(&plan) == 0 && !agents_act() && planner_is_at_rest(&world.planner, world.now_ms))
			return;
		if (world.before_plan)
			world.before_plan(&plan);
		if (plan_size(&plan) > 0 && run(OP_PLAN, &plan) == 0 && world.after_plan)
			world.after_plan(&plan);
	}
	fail_msg("the planner never comes to rest");
}

void pass_ms(uint64_t ms)
{
	world.now_ms += ms;
	TABLE_EACH(node, world.state.nodes)
		liveness_heard(&world.planner.liveness, node->node.id, world.now_ms);
	settle();
}

void change_leader(void)
{
	AUTO_BUFFER struct buffer saved = { 0 };
	state_save(&world.state, &saved);
	assert_works(state_restore(&world.state, world.state.index, buffer_view(&saved), &err));
	planner_set_term(&world.planner, world.planner.term + 1);
}

void describe_machine(struct node_description *ret)
{
	*ret = (struct node_description){ .address = xstrdup("10.0.0.1"),
					  .os = xstrdup("linux"),
					  .arch = xstrdup("x86_64"),
					  .enforcement = ENFORCEMENT_CGROUP_V2,
					  .memory_bytes = 8192 * MIB };
	for (uint32_t cpu = 0; cpu < 16; cpu++)
		*ARRAY_ADD(&ret->cpus) = (struct cpu){ .index = cpu,
						       .core = cpu % 8,
						       .cache = cpu % 8 / 4 * 4,
						       .numa = cpu % 8 / 4,
						       .socket = cpu % 8 / 4 };
	for (uint32_t numa = 0; numa < 2; numa++)
		*ARRAY_ADD(&ret->numa) = (struct numa_node){ numa, 4096 * MIB };
	ret->limits_hugepages = true;
	ret->core_sched = COOKIES_SUPPORTED;
}

void add_node(const char *name, const char *labels)
{
	SCOPED(node, node);
	node = (struct node){ .id = id_next(&world.seed), .name = xstrdup(name) };
	describe_machine(&node.description);
	AUTO(string_array_clear) string_array pairs = { 0 };
	text_split(labels, ",", &pairs);
	ARRAY_EACH(pair, &pairs)
		labels_set_text(&node.description.labels, *pair);
	assert_int_equal(run(OP_NODE_JOIN, &node), 0);
	settle();
}

void redescribe_node(const char *name, void (*change)(struct node_description *machine))
{
	SCOPED(node_description, machine);
	schema_copy(&node_description_schema, &machine, &node_named(name)->node.description);
	change(&machine);
	assert_works(node_description_check(&machine, &err));
	run(OP_NODE_REPORT, &(struct node_report){ node_named(name)->node.id, &machine });
	settle();
}

struct node_info *node_named(const char *name)
{
	return must_have(state_node_named(&world.state, name));
}

void lose_node(const char *name)
{
	run(OP_PLAN, &(struct plan){ .down_nodes = { &node_named(name)->node.id, 1 } });
	settle();
}

void regain_node(const char *name)
{
	run(OP_NODE_REPORT, &(struct node_report){ node_named(name)->node.id });
	settle();
}

void taint_node(const char *name, const char *taint)
{
	SCOPED(node_update, update);
	update.node = xstrdup(name);
	assert_works(taint_parse(taint, false, ARRAY_ADD(&update.add_taints), &err));
	assert_int_equal(run(OP_NODE_UPDATE, &update), 0);
	settle();
}

void set_availability(const char *name, enum availability availability)
{
	assert_int_equal(run(OP_NODE_UPDATE, &(struct node_update){ (char *)name, true, (int)availability }), 0);
	settle();
}

int deploy(const char *services)
{
	AUTO_FREE char *text = xasprintf("services: {%s}", services);
	AUTO(stack_clear) struct stack stack = { 0 };
	assert_works(stack_add(&stack, "test", (struct bytes){ (uint8_t *)text, strlen(text) }, &err));
	const char *name;
	json_t *service;
	json_object_foreach(json_object_get(stack.config, "services"), name, service)
		json_object_update_missing_new(service,
					       json_pack("{s:s,s:[s]}", "runtime", "process", "command", "true"));
	SCOPED(services_put, put);
	assert_works(stack_to_services(&stack, text_or(world.stack, "s"), &put, &err));
	put.team = world.team ? xstrdup(world.team) : NULL;
	put.client_version = CLUSTER_VERSION;
	int r = run(OP_SERVICES_PUT, &put);
	SCOPED(outcome, outcome);
	schema_copy(&outcome_schema, &outcome, &world.outcome);
	settle();
	schema_clear(&outcome_schema, &world.outcome);
	schema_copy(&outcome_schema, &world.outcome, &outcome);
	return r;
}

struct service_info *service_named(const char *name)
{
	AUTO_FREE char *full = xasprintf("%s_%s", text_or(world.stack, "s"), name);
	return must_have(state_service_named(&world.state, full));
}

void scale(const char *service, uint32_t replicas)
{
	struct service_scale one = { service_named(service)->service.name, replicas };
	assert_int_equal(run(OP_SERVICES_SCALE, &(struct services_scale){ { &one, 1 } }), 0);
	settle();
}

void end_task(const struct task_info *task, enum task_state state)
{
	struct task_status status = { task->task.id, (int)state, "it ended" };
	run(OP_NODE_REPORT, &(struct node_report){ task->task.node, .statuses = { &status, 1 } });
	settle();
}

const struct task_info *task_in(const char *service, uint32_t slot)
{
	AUTO_FREE char *name = xasprintf("%s.%u", service_named(service)->service.name, slot);
	struct task_info *task = NULL;
	assert_works(lookup_task(&world.state, name, &task, &err));
	return must_have(task);
}

size_t records_of(const char *service)
{
	size_t count = 0;
	SERVICE_TASKS_EACH(task, service_named(service))
		count++;
	return count;
}

const char *layout_of(const char *service)
{
	static struct buffer layout;
	buffer_truncate(&layout, 0);
	TABLE_EACH(node, world.state.nodes) {
		unsigned count = 0;
		NODE_TASKS_EACH(task, node)
			count += task->service == service_named(service) && task_is_serving(task);
		buffer_separate(&layout, " ");
		buffer_printf(&layout, "%u", count);
	}
	return buffer_text(&layout);
}
