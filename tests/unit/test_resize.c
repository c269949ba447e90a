/* Which tasks are resized in place, and what their nodes then hold. */
#include "proto/base/units.h"
#include "store/state/room.h"
#include "store/state/sizes.h"
#include "tests/unit/world.h"

static void add_agent(const char *name, uint32_t version)
{
	add_node(name, "");
	node_named(name)->node.agent_version = version;
}

static void deploy_sized(uint32_t replicas, const char *resources, const char *keys)
{
	AUTO_FREE char *text =
		xasprintf("a: {deploy: {replicas: %u, resources: {%s}}, x-paddock: {%s}}", replicas, resources, keys);
	assert_int_equal(deploy(text), 0);
}

static void finish_update(void)
{
	for (int i = 0; i < 10; i++)
		pass_ms(6000);
	assert_int_equal(service_named("a")->service.rollout.state, ROLLOUT_COMPLETED);
}

static uint64_t id_in(uint32_t slot)
{
	return task_in("a", slot)->task.id;
}

static void answer(uint32_t slot, uint32_t version, const char *refusal)
{
	struct task_status status = { id_in(slot), TASK_RUNNING,
				      .shrink = &(struct shrink_answer){ version, (char *)refusal } };
	run(OP_NODE_REPORT, &(struct node_report){ task_in("a", slot)->task.node, .statuses = { &status, 1 } });
	settle();
}

static uint64_t held_of_numa(int kind)
{
	const struct task_info *task = task_in("a", 1);
	uint32_t numa = (uint32_t)strtoul(task_held(&task->task)->mems, NULL, 10);
	return allocations_share(&task->node->allocated, (struct numa_share){ numa, kind }).share.amount;
}

static void allocations_follow_and_freed_room_is_used(void **state)
{
	add_agent("n1", CLUSTER_1_1);
	deploy_sized(2, "reservations: {cpus: 1, memory: 1G}", "");
	deploy_sized(2, "reservations: {cpus: 8, memory: 4G}, limits: {cpus: 9}", "");
	assert_int_equal(records_of("a"), 2);
	assert_int_equal(service_named("a")->service.rollout.state, ROLLOUT_COMPLETED);
	assert_int_equal(node_named("n1")->allocated.shared_nano_cpus, 16 * NANO_PER_CPU);
	assert_int_equal(node_named("n1")->allocated.memory_bytes, 8192 * MIB);
	deploy("b: {deploy: {resources: {reservations: {memory: 2G}}}}");
	assert_layout("b", "0");
	assert_int_equal(run(OP_SERVICE_ROLLBACK, &(struct service_rollback){ "s_a" }), 0);
	settle();
	assert_int_equal(records_of("a"), 2);
	assert_layout("b", "1");
}

static void a_task_that_no_longer_fits_is_replaced(void **state)
{
	add_agent("n1", CLUSTER_1_1);
	deploy_sized(2, "reservations: {memory: 3G}", "");
	uint64_t first = id_in(1), second = id_in(2);
	add_agent("n2", CLUSTER_1_1);
	deploy_sized(2, "reservations: {memory: 5G}", "");
	finish_update();
	assert_int_equal(id_in(1), first);
	assert_int_not_equal(id_in(2), second);
	assert_layout("a", "1 1");
}

static void assert_replaced(const char *resources, const char *keys)
{
	uint64_t before = id_in(1);
	deploy_sized(1, resources, keys);
	finish_update();
	assert_int_not_equal(id_in(1), before);
}

static void another_class_or_other_cpus_replace_it(void **state)
{
	add_agent("n1", CLUSTER_1_1);
	deploy_sized(1, "limits: {cpus: 1}", "");
	assert_replaced("limits: {cpus: 2}", "qos: best-effort");
	assert_replaced("limits: {cpus: 10}", "qos: best-effort, cpus: {exclusive: 10}");
	assert_string_equal(task_held(&task_in("a", 1)->task)->mems, "0-1");
	assert_replaced("reservations: {memory: 1G}", "qos: best-effort, cpus: {exclusive: 10}");
}

static void without_cgroups(struct node_description *machine)
{
	machine->enforcement = ENFORCEMENT_AFFINITY;
}

static void an_agent_that_cannot_follow_has_its_task_replaced(void **state)
{
	add_agent("n1", CLUSTER_1_0);
	deploy_sized(1, "", "");
	assert_replaced("reservations: {cpus: 1}", "");
	node_named("n1")->node.agent_version = CLUSTER_1_1;
	redescribe_node("n1", without_cgroups);
	add_agent("n2", CLUSTER_1_1);
	assert_replaced("limits: {cpus: 1}", "");
	assert_layout("a", "0 1");
}

static void nothing_is_resized_at_the_first_cluster_version(void **state)
{
	add_agent("n1", CLUSTER_1_1);
	world.state.cluster.version = CLUSTER_1_0;
	deploy_sized(1, "", "");
	assert_replaced("reservations: {cpus: 1}", "");
}

static void an_aligned_task_grows_only_within_its_numa_node(void **state)
{
	add_agent("n1", CLUSTER_1_1);
	deploy_sized(1, "", "numa: single");
	deploy_sized(1, "reservations: {cpus: 2, memory: 3G}", "numa: single");
	assert_int_equal(records_of("a"), 1);
	assert_int_equal(held_of_numa(SHARE_MEMORY), 3072 * MIB);
	assert_int_equal(held_of_numa(SHARE_NANO_CPUS), 2 * NANO_PER_CPU);
	deploy_sized(1, "reservations: {memory: 1G}", "numa: single");
	change_leader();
	assert_int_equal(held_of_numa(SHARE_MEMORY), 1024 * MIB);
	assert_int_equal(held_of_numa(SHARE_NANO_CPUS), 0);
	deploy_sized(1, "reservations: {memory: 5G}", "numa: single");
	assert_false(room_is_overcommitted(node_named("n1")));
	assert_int_not_equal(service_named("a")->service.rollout.state, ROLLOUT_COMPLETED);
}

static void no_task_grows_into_room_that_is_held(void **state)
{
	add_agent("n1", CLUSTER_1_1);
	deploy_sized(1, "reservations: {memory: 1G}", "priority: 9");
	deploy("low: {deploy: {resources: {reservations: {memory: 4G}}}}");
	world.agents_stop = false;
	deploy("high: {deploy: {resources: {reservations: {memory: 7G}}}, x-paddock: {priority: 9}}");
	assert_int_not_equal(task_in("high", 1)->task.nominated_node, 0);
	deploy_sized(1, "reservations: {memory: 2G}", "priority: 9");
	assert_int_equal(node_named("n1")->allocated.memory_bytes, 5120 * MIB);
}

static void a_lower_memory_limit_waits_for_each_agents_answer(void **state)
{
	add_agent("n1", CLUSTER_1_1);
	deploy_sized(2, "limits: {memory: 2G}, reservations: {memory: 2G}", "");
	uint64_t first = id_in(1), second = id_in(2);
	deploy_sized(2, "limits: {memory: 1G}, reservations: {memory: 1G}", "");
	change_leader();
	pass_ms(6000);
	struct task_size asked = task_assigned_size(task_in("a", 1));
	assert_true(asked.shrinks_to == 2 && asked.limits.memory_bytes == 1024 * MIB);
	assert_int_equal(asked.reservations.memory_bytes, 2048 * MIB);
	answer(1, 1, NULL);
	assert_int_equal(task_in("a", 1)->task.version, 1);
	assert_int_equal(service_named("a")->service.rollout.state, ROLLOUT_UPDATING);
	assert_layout("a", "2");

	answer(1, 2, NULL);
	assert_int_equal(node_named("n1")->allocated.memory_bytes, 3072 * MIB);
	answer(2, 2, "it uses more");
	finish_update();
	assert_int_equal(id_in(1), first);
	assert_int_not_equal(id_in(2), second);
	assert_int_equal(service_named("a")->service.shrinking.count, 0);
}

static void a_rollback_withdraws_the_question(void **state)
{
	add_agent("n1", CLUSTER_1_1);
	deploy_sized(1, "limits: {memory: 2G}", "");
	deploy_sized(1, "limits: {memory: 1G}", "");
	assert_int_equal(run(OP_SERVICE_ROLLBACK, &(struct service_rollback){ "s_a" }), 0);
	answer(1, 2, NULL);
	struct task_size size = task_assigned_size(task_in("a", 1));
	assert_true(size.shrinks_to == 0 && size.limits.memory_bytes == 2048 * MIB);
	assert_int_equal(records_of("a"), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(allocations_follow_and_freed_room_is_used),
		WORLD_TEST(a_task_that_no_longer_fits_is_replaced),
		WORLD_TEST(another_class_or_other_cpus_replace_it),
		WORLD_TEST(an_agent_that_cannot_follow_has_its_task_replaced),
		WORLD_TEST(nothing_is_resized_at_the_first_cluster_version),
		WORLD_TEST(an_aligned_task_grows_only_within_its_numa_node),
		WORLD_TEST(no_task_grows_into_room_that_is_held),
		WORLD_TEST(a_lower_memory_limit_waits_for_each_agents_answer),
		WORLD_TEST(a_rollback_withdraws_the_question),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
