/* Many services or tasks at once: the work is done in slices, and none of it is lost between them. */
#include "proto/base/text.h"
#include "tests/unit/world.h"

enum { NODES = 600, STUCK = 500 };

static void deploy_stuck_services(const char *and_then)
{
	AUTO_BUFFER struct buffer services = { 0 };
	for (unsigned i = 0; i < STUCK; i++)
		buffer_printf(&services, "s%03u: {x-paddock: {nodeSelector: {for: s%03u}}}, ", i, i);
	buffer_add_text(&services, and_then);
	assert_int_equal(deploy(buffer_text(&services)), 0);
}

static void add_nodes(unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		AUTO_FREE char *name = xasprintf("n%u", i);
		add_node(name, i % 4 == 0 ? "zone=a" : "zone=b");
	}
}

static size_t plan_once(void)
{
	SCOPED(plan, plan);
	planner_plan(&world.planner, &world.state, world.now_ms, world.now_ms, &plan);
	run(OP_PLAN, &plan);
	return plan.bindings.count;
}

static void label_without_settling(const char *node, const char *value)
{
	struct label label = { "for", (char *)value };
	assert_int_equal(run(OP_NODE_UPDATE, &(struct node_update){ (char *)node, .add_labels = { &label, 1 } }), 0);
}

static void services_that_fit_nowhere_hold_up_no_other(void **state)
{
	add_nodes(NODES);
	deploy_stuck_services("z: {deploy: {replicas: 0}}");
	assert_waits("s499", 1, "600 nodes: ");
	struct service_scale wanted = { "s_z", 3 };
	run(OP_SERVICES_SCALE, &(struct services_scale){ { &wanted, 1 } });
	assert_int_equal(plan_once(), 0);
	assert_int_equal(plan_once(), 3);
	assert_true(world.planner.sweep.is_unfinished);
}

static void the_last_of_a_sweep_finds_its_room_though_the_cluster_never_rests(void **state)
{
	add_nodes(NODES);
	deploy_stuck_services("z: {}");
	label_without_settling("n1", "s499");
	for (unsigned round = 0; round < 10; round++) {
		label_without_settling("n2", round % 2 ? "this" : "that");
		plan_once();
	}
	assert_ptr_equal(task_in("s499", 1)->node, node_named("n1"));
}

static void room_that_comes_up_behind_a_sweep_is_found_by_the_next(void **state)
{
	add_nodes(NODES);
	deploy_stuck_services("z: {}");
	label_without_settling("n2", "nobody");
	plan_once();
	assert_true(world.planner.sweep.is_unfinished);
	label_without_settling("n1", "s000");
	settle();
	assert_ptr_equal(task_in("s000", 1)->node, node_named("n1"));
}

static void halve_memory(struct node_description *machine)
{
	machine->memory_bytes /= 2;
}

static void room_is_held_through_a_restart_delay_in_every_round_of_a_sweep(void **state)
{
	add_nodes(NODES);
	add_node("large", "for=both");
	add_node("small", "for=both");
	redescribe_node("small", halve_memory);
	deploy_stuck_services(
		"high: {deploy: {mode: global, restart_policy: {delay: 1h}, resources: {reservations: {memory: 5G}}}, "
		"x-paddock: {priority: 1, nodeSelector: {for: both}}}, "
		"z: {deploy: {resources: {reservations: {memory: 5G}}}, x-paddock: {nodeSelector: {for: both}}}");
	assert_int_equal(service_named("high")->waiting, 1);
	end_task(node_named("large")->tasks, TASK_FAILED);
	assert_int_equal(service_named("high")->waiting, 2);
	assert_int_equal(task_in("z", 1)->task.state, TASK_PENDING);
}

static void a_large_service_is_updated_and_mended(void **state)
{
	add_nodes(4);
	deploy("a: {deploy: {replicas: 1000}}");
	end_task(task_in("a", 7), TASK_FAILED);
	assert_int_equal(records_of("a"), 1001);
	deploy("a: {environment: [NEW=1], deploy: {replicas: 1000, update_config: {parallelism: 400, monitor: 0s}}}");
	for (unsigned i = 0; i < 20; i++)
		pass_ms(10);
	assert_int_equal(service_named("a")->serving, 1000);
	for (uint32_t slot = 1; slot <= 1000; slot++)
		assert_int_equal(task_in("a", slot)->task.version, 2);
}

static void more_waiting_tasks_than_a_plan_holds_are_removed_at_once(void **state)
{
	deploy("a: {deploy: {replicas: 10000}}");
	assert_int_equal(records_of("a"), 10000);
	scale("a", 1);
	assert_int_equal(records_of("a"), 1);
}

static void scaling_down_by_thousands_keeps_zones_and_nodes_even(void **state)
{
	add_nodes(4);
	deploy("a: {deploy: {replicas: 6000}, x-paddock: {spread: [zone]}}");
	assert_layout("a", "3000 1000 1000 1000");
	scale("a", 60);
	assert_layout("a", "30 10 10 10");
}

static void a_lost_node_reaches_more_services_than_one_plan_reconciles(void **state)
{
	add_nodes(40);
	deploy("a: {deploy: {replicas: 50000}}, b: {deploy: {replicas: 50000}}, c: {deploy: {replicas: 50000}}");
	lose_node("n0");
	pass_ms(1000);
	TABLE_EACH(service, world.state.services)
		assert_int_equal(service->serving, 50000);
}

static size_t nodes_down_after(struct liveness *liveness, uint64_t *now_ms, const struct node_info *first_silent)
{
	for (const struct node_info *node = world.state.nodes; node != first_silent; node = node->hh.next)
		liveness_heard(liveness, node->node.id, *now_ms);
	SCOPED(plan, plan);
	liveness_check(liveness, &world.state, *now_ms, &plan);
	*now_ms += 1000;
	return plan.down_nodes.count;
}

static void nodes_are_not_down_while_the_queue_that_they_are_in_moves(void **state)
{
	add_nodes(NODES);
	AUTO(liveness_reset) struct liveness liveness = { 0 };
	uint64_t now_ms = 1000;
	const struct node_info *first_silent = node_named("n350");
	for (unsigned second = 0; second < 20; second++) {
		for (unsigned i = 0; i < 10; i++)
			first_silent = first_silent->hh.next;
		assert_int_equal(nodes_down_after(&liveness, &now_ms, first_silent), 0);
	}
	for (unsigned second = 0; second < 2; second++)
		assert_int_equal(nodes_down_after(&liveness, &now_ms, first_silent), 0);
	assert_int_equal(nodes_down_after(&liveness, &now_ms, first_silent), 50);
}

/* Reconciles `a`, and gives its new tasks as they would be listed after the plan. */
static char *tasks_made(bool folds, size_t *ret_packed_size)
{
	SCOPED(plan, plan);
	planner_plan(&world.planner, &world.state, world.now_ms, world.now_ms, &plan);
	if (folds)
		plan_fold_new_tasks(&plan);
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&plan_schema, &plan, &packed);
	*ret_packed_size = packed.size;
	assert_int_equal(run(OP_PLAN, &plan), 0);
	struct buffer list = { 0 };
	for (uint32_t slot = 1; slot <= service_named("a")->service.replicas; slot++) {
		const struct task *task = &task_in("a", slot)->task;
		buffer_printf(&list, "%u %u %d %u; ", task->slot, task->version, task->state, task->streak);
	}
	buffer_printf(&list, "%zu", records_of("a"));
	return buffer_take_text(&list);
}

static void a_folded_plan_is_small_and_makes_the_same_tasks(void **state)
{
	char *made[2];
	size_t sizes[2];
	for (int folds = 0; folds < 2; folds++) {
		world_teardown(NULL);
		world_setup(NULL);
		add_nodes(1);
		assert_int_equal(deploy("a: {deploy: {replicas: 3}}"), 0);
		world.agents_start = false;
		const struct task_info *failing = task_in("a", 2);
		struct task_status status = { failing->task.id, TASK_FAILED };
		run(OP_NODE_REPORT, &(struct node_report){ .node = failing->task.node, .statuses = { &status, 1 } });
		run(OP_SERVICES_SCALE, &(struct services_scale){ { &(struct service_scale){ "s_a", 200 }, 1 } });
		made[folds] = tasks_made(folds, &sizes[folds]);
	}
	assert_contains(made[0], "2 1 0 1; 3 1 50 0; 4 1 0 0; ");
	assert_string_equal(made[1], made[0]);
	assert_true(sizes[1] < sizes[0] / 20);
	free(made[0]);
	free(made[1]);
}

static void starts_gather_unless_a_service_waits_for_them(void **state)
{
	add_nodes(2);
	assert_int_equal(deploy("a: {deploy: {replicas: 600}}"), 0);
	assert_true(world.planner.first_timer_ms >= world.now_ms + 1000);
	assert_int_equal(deploy("b: {deploy: {replicas: 600}}, c: {depends_on: [b]}"), 0);
	pass_ms(10);
	assert_int_equal(service_named("c")->serving, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(services_that_fit_nowhere_hold_up_no_other),
		WORLD_TEST(the_last_of_a_sweep_finds_its_room_though_the_cluster_never_rests),
		WORLD_TEST(room_that_comes_up_behind_a_sweep_is_found_by_the_next),
		WORLD_TEST(room_is_held_through_a_restart_delay_in_every_round_of_a_sweep),
		WORLD_TEST(a_large_service_is_updated_and_mended),
		WORLD_TEST(a_folded_plan_is_small_and_makes_the_same_tasks),
		WORLD_TEST(starts_gather_unless_a_service_waits_for_them),
		WORLD_TEST(more_waiting_tasks_than_a_plan_holds_are_removed_at_once),
		WORLD_TEST(a_lost_node_reaches_more_services_than_one_plan_reconciles),
		WORLD_TEST(nodes_are_not_down_while_the_queue_that_they_are_in_moves),
		WORLD_TEST(scaling_down_by_thousands_keeps_zones_and_nodes_even),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
