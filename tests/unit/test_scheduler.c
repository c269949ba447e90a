/* The scheduler's choices and messages, and the check of its bindings in `apply`. */
#include "manager/scheduler/scheduler.h"
#include "proto/base/id.h"
#include "tests/unit/world.h"

static void three_nodes(void)
{
	add_node("n1", "zone=a,disk=ssd");
	add_node("n2", "zone=a");
	add_node("n3", "zone=b");
}

static void nodes_are_ordered_by_service_then_load(void **state)
{
	three_nodes();
	deploy("a: {deploy: {replicas: 4}}");
	assert_layout("a", "2 1 1");
	deploy("b: {deploy: {replicas: 2}}");
	assert_layout("b", "0 1 1");
}

static void an_empty_cluster_says_so_and_a_new_node_helps(void **state)
{
	deploy("a: {}");
	assert_waits("a", 1, "the cluster has no nodes");
	add_node("n1", "");
	assert_layout("a", "1");
}

static void each_node_is_blamed_on_the_first_rule(void **state)
{
	three_nodes();
	add_node("n4", "disk=ssd");
	lose_node("n4");
	set_availability("n3", AVAILABILITY_PAUSE);
	deploy("a: {deploy: {placement: {constraints: [node.labels.disk==SSD]}, resources: {reservations: {memory: "
	       "9G}}}}");
	assert_string_equal(task_message(task_in("a", 1)),
			    "no node fits: 1 node: down; 1 node: paused; 1 node: constraint "
			    "node.labels.disk==SSD not met; 1 node: needs 9 GiB of memory, and n1 has 8 GiB free");
}

static void reservations_fill_a_node_exactly(void **state)
{
	add_node("n1", "");
	deploy("m: {deploy: {replicas: 3, resources: {reservations: {memory: 4G}}}}, c: {deploy: {replicas: 4, "
	       "resources: {reservations: {cpus: 4.5}}}}");
	assert_layout("m", "2");
	assert_layout("c", "3");
	assert_waits("c", 4, "needs 4.5 CPUs, and n1 has 2.5 free");
}

static void a_task_with_limits_needs_cgroups(void **state)
{
	SCOPED(node, node);
	node = (struct node){ .id = 5, .name = xstrdup("weak") };
	describe_machine(&node.description);
	node.description.enforcement = ENFORCEMENT_AFFINITY;
	run(OP_NODE_JOIN, &node);
	deploy("a: {deploy: {resources: {limits: {memory: 1G}}}}");
	assert_waits("a", 1, "limits need an agent with cgroups");
}

#define ON(node) "deploy: {placement: {constraints: [node.hostname==" node "]}}"

static void a_host_port_is_held_by_protocol_until_the_process_is_gone(void **state)
{
	three_nodes();
	deploy("a: {ports: ['443:443'], " ON("n1") "}, b: {ports: ['443:443'], " ON(
		"n2") "},"
		      "c: {ports: ['443:443'], " ON("n1") "}, d: {ports: ['443:443/udp'], " ON("n1") "}");
	assert_layout("b", "0 1 0");
	assert_layout("d", "1 0 0");
	world.agents_stop = false;
	scale("a", 0);
	assert_waits("c", 1, "host port 443/tcp is in use");
	world.agents_stop = true;
	settle();
	assert_layout("c", "1 0 0");
}

static void the_replica_cap_holds(void **state)
{
	three_nodes();
	deploy("a: {deploy: {replicas: 7, placement: {max_replicas_per_node: 2}}}");
	assert_layout("a", "2 2 2");
	assert_waits("a", 7, "3 nodes: at max_replicas_per_node (2)");
}

static void spread_evens_zones_not_nodes(void **state)
{
	three_nodes();
	add_node("bare", "");
	deploy("a: {deploy: {replicas: 8}, x-paddock: {spread: [zone]}}");
	assert_layout("a", "2 2 4 0");
}

static void a_full_zone_holds_spread_back_but_a_lost_one_does_not(void **state)
{
	three_nodes();
	deploy("a: {deploy: {replicas: 6, placement: {max_replicas_per_node: 2}}, x-paddock: {spread: [zone]}}");
	assert_layout("a", "2 1 2");
	assert_waits("a", 6, "spread by zone would put 4 in a against 2 in the emptiest, above max_skew 1");
	lose_node("n3");
	assert_layout("a", "2 2 0");
}

static void soft_rules_steer_and_never_block(void **state)
{
	add_node("bare", "");
	three_nodes();
	deploy("a: {deploy: {replicas: 4}, x-paddock: {spread: [{by: zone, soft: true}]}}");
	assert_layout("a", "0 1 1 2");
	deploy("b: {deploy: {replicas: 2}, x-paddock: {near: [{service: s_a, soft: true}, {service: nobody, soft: "
	       "true}]}}");
	assert_layout("b", "0 0 0 2");
}

static void scaling_down_keeps_the_spread(void **state)
{
	for (char name[] = "e1"; name[1] <= '5'; name[1]++)
		add_node(name, "site=east");
	add_node("w", "site=west");
	deploy("a: {deploy: {replicas: 10}, x-paddock: {spread: [site]}}");
	assert_layout("a", "1 1 1 1 1 5");
	scale("a", 6);
	assert_int_equal(node_named("w")->allocated.active, 3);
	assert_int_equal(service_named("a")->serving, 6);
}

static void near_waits_for_its_peer_and_follows_it(void **state)
{
	three_nodes();
	deploy("a: {deploy: {replicas: 2}, x-paddock: {near: [{service: s_cache, by: zone}]}}");
	assert_contains(world.outcome.warnings.items[0], "no such service");
	assert_waits("a", 1, "must be near s_cache, which has 0 tasks in the same zone");
	deploy("cache: {" ON("n2") "}");
	assert_layout("a", "1 1 0");
}

static void a_service_near_itself_begins_somewhere(void **state)
{
	three_nodes();
	deploy("a: {deploy: {replicas: 3}, x-paddock: {near: [a]}}");
	assert_layout("a", "3 0 0");
}

static void avoid_binds_the_service_that_has_no_rule(void **state)
{
	three_nodes();
	deploy("b: {deploy: {replicas: 2}}, a: {x-paddock: {avoid: [b]}}");
	assert_layout("a", "0 0 1");
	lose_node("n1");
	assert_layout("b", "0 2 0");
	lose_node("n2");
	assert_waits("b", 1, "is avoided by s_a, which has 1 task in the same node");
}

static void a_stopping_task_still_repels(void **state)
{
	add_node("n1", "");
	deploy("b: {}, a: {x-paddock: {avoid: [b]}}");
	world.agents_stop = false;
	scale("b", 0);
	assert_waits("a", 1, "avoids s_b");
	world.agents_stop = true;
	settle();
	assert_layout("a", "1");
}

static void avoiding_itself_gives_one_a_domain(void **state)
{
	three_nodes();
	deploy("a: {deploy: {replicas: 3}, x-paddock: {avoid: [{service: a, by: zone}]}}");
	assert_layout("a", "1 0 1");
}

#define FLAKY "a: {deploy: {restart_policy: {delay: 0s}}}"

static void fail_five_times_on_n1(void)
{
	add_node("n1", "");
	add_node("n2", "");
	deploy(FLAKY);
	for (int failures = 0; failures < 5; failures++) {
		assert_layout("a", "1 0");
		end_task(task_in("a", 1), TASK_FAILED);
		pass_ms(10000);
	}
	assert_layout("a", "0 1");
}

static void recent_failures_outlive_the_leader_and_then_expire(void **state)
{
	fail_five_times_on_n1();
	change_leader();
	scale("a", 3);
	assert_layout("a", "0 3");
	pass_ms(FAILURE_WINDOW_MS);
	scale("a", 4);
	assert_layout("a", "1 3");
}

static void a_new_version_clears_recent_failures(void **state)
{
	fail_five_times_on_n1();
	deploy("a: {command: other}");
	assert_layout("a", "1 0");
}

static void exclusive_cpus_fill_numa_nodes_and_whole_cores(void **state)
{
	add_node("n1", "");
	deploy("a: {deploy: {replicas: 2}, x-paddock: {cpus: {exclusive: 8}}}, b: {x-paddock: {cpus: {exclusive: 3}}}, "
	       "c: {}");
	assert_string_equal(task_held(&task_in("a", 1)->task)->cpus, "0-3,8-11");
	assert_string_equal(task_held(&task_in("a", 2)->task)->cpus, "4-7,12-15");
	assert_waits("b", 1, "needs 3 exclusive CPUs, and n1 has 0 free");
	assert_waits("c", 1, "needs a shared CPU");
	scale("a", 1);
	assert_string_equal(task_held(&task_in("b", 1)->task)->cpus, "4-5,12");
}

static void the_shared_pool_keeps_its_reservations(void **state)
{
	add_node("n1", "");
	deploy("a: {deploy: {resources: {reservations: {cpus: 2.5}}}}, b: {x-paddock: {cpus: {exclusive: 14}}}");
	assert_waits("b", 1, "needs 14 exclusive CPUs, and n1 has 13 free");
}

/* Leaves two waiting tasks, and plans both onto n1 as if each plan knew nothing of the other. */
static void bind_both(const char *keys, const char *cpus)
{
	add_node("n1", "");
	set_availability("n1", AVAILABILITY_PAUSE);
	AUTO_FREE char *services = xasprintf("a: {%s}, b: {%s}", keys, keys);
	deploy(services);
	const struct node *node = &node_named("n1")->node;
	struct binding both[] = { { task_in("a", 1)->task.id, node->id, { (char *)cpus } },
				  { task_in("b", 1)->task.id, node->id, { (char *)cpus } } };
	run(OP_PLAN, &(struct plan){ .bindings = { both, 2 }, .generation = world.state.generation });
	assert_int_equal(task_in("a", 1)->task.state, TASK_ASSIGNED);
	assert_int_equal(task_in("b", 1)->task.state, TASK_PENDING);
}

static void the_binding_check_gives_a_port_once(void **state)
{
	bind_both("ports: ['80:80']", NULL);
}

static void the_binding_check_gives_a_cpu_once(void **state)
{
	bind_both("x-paddock: {cpus: {exclusive: 1}}", "3");
}

static void the_binding_check_gives_memory_once(void **state)
{
	bind_both("deploy: {resources: {reservations: {memory: 5G}}}", NULL);
}

static void the_binding_check_refuses_a_node_that_changed(void **state)
{
	deploy("a: {}");
	SCOPED(node, node);
	node = (struct node){ .id = 5, .name = xstrdup("n1") };
	describe_machine(&node.description);
	run(OP_NODE_JOIN, &node);
	SCOPED(plan, plan);
	schedule(&world.state, &world.planner.sweep, world.now_ms, &plan);
	assert_int_equal(plan.bindings.count, 1);
	run(OP_NODE_UPDATE, &(struct node_update){ "n1", true, AVAILABILITY_DRAIN });
	run(OP_PLAN, &plan);
	assert_int_equal(task_in("a", 1)->task.state, TASK_PENDING);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(nodes_are_ordered_by_service_then_load),
		WORLD_TEST(an_empty_cluster_says_so_and_a_new_node_helps),
		WORLD_TEST(each_node_is_blamed_on_the_first_rule),
		WORLD_TEST(reservations_fill_a_node_exactly),
		WORLD_TEST(a_task_with_limits_needs_cgroups),
		WORLD_TEST(a_host_port_is_held_by_protocol_until_the_process_is_gone),
		WORLD_TEST(the_replica_cap_holds),
		WORLD_TEST(spread_evens_zones_not_nodes),
		WORLD_TEST(a_full_zone_holds_spread_back_but_a_lost_one_does_not),
		WORLD_TEST(soft_rules_steer_and_never_block),
		WORLD_TEST(scaling_down_keeps_the_spread),
		WORLD_TEST(near_waits_for_its_peer_and_follows_it),
		WORLD_TEST(a_service_near_itself_begins_somewhere),
		WORLD_TEST(avoid_binds_the_service_that_has_no_rule),
		WORLD_TEST(a_stopping_task_still_repels),
		WORLD_TEST(avoiding_itself_gives_one_a_domain),
		WORLD_TEST(recent_failures_outlive_the_leader_and_then_expire),
		WORLD_TEST(a_new_version_clears_recent_failures),
		WORLD_TEST(exclusive_cpus_fill_numa_nodes_and_whole_cores),
		WORLD_TEST(the_shared_pool_keeps_its_reservations),
		WORLD_TEST(the_binding_check_gives_a_port_once),
		WORLD_TEST(the_binding_check_gives_a_cpu_once),
		WORLD_TEST(the_binding_check_gives_memory_once),
		WORLD_TEST(the_binding_check_refuses_a_node_that_changed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
