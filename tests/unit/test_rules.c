/* How Kubernetes' and Swarm's rules behave over time. Single decisions are tested in test_kubernetes_cases.c. */
#include "proto/base/units.h"
#include "tests/unit/world.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"

static void a_taint_bars_and_no_execute_evicts_in_its_time(void **state)
{
	add_node("n1", "");
	deploy("plain: {}, everywhere: {deploy: {mode: global}}, always: {x-paddock: {tolerations: [{key: sick, "
	       "operator: Exists}]}},"
	       "awhile: {x-paddock: {tolerations: [{key: sick, value: very, effect: NoExecute, tolerationSeconds: "
	       "30}]}}");
	add_node("n2", "");
	taint_node("n1", "sick=very:NoSchedule");
	assert_layout("plain", "1 0");
	assert_layout("everywhere", "1 1");
	pass_ms(60000);
	taint_node("n1", "sick=very:NoExecute");
	assert_layout("plain", "0 1");
	assert_layout("everywhere", "0 1");
	change_leader();
	pass_ms(29999);
	assert_layout("awhile", "1 0");
	pass_ms(1);
	assert_layout("awhile", "0 1");
	assert_layout("always", "1 0");
}

#define AWHILE "x-paddock: {tolerations: [{key: sick, operator: Exists, effect: NoExecute, tolerationSeconds: 30}]}"

static void a_task_that_a_taint_evicted_does_not_go_back(void **state)
{
	add_node("n1", "");
	deploy("awhile: {" AWHILE "}");
	add_node("n2", "");
	taint_node("n1", "sick:NoExecute");
	deploy("crowd: {deploy: {replicas: 3}}");
	pass_ms(30000);
	assert_layout("awhile", "0 1");
}

static void a_toleration_counts_from_the_tasks_arrival(void **state)
{
	add_node("n1", "");
	taint_node("n1", "sick:NoExecute");
	set_availability("n1", AVAILABILITY_PAUSE);
	deploy("awhile: {" AWHILE "}");
	pass_ms(60000);
	set_availability("n1", AVAILABILITY_ACTIVE);
	pass_ms(29999);
	assert_int_equal(records_of("awhile"), 1);
	pass_ms(1);
	assert_int_equal(records_of("awhile"), 2);
}

static void two_spreads_that_bar_all_nodes_together_are_both_named(void **state)
{
	add_node("n1", "zone=a,rack=1");
	add_node("n2", "zone=a,rack=2");
	add_node("n3", "zone=b,rack=1");
	deploy("a: {deploy: {replicas: 2}, x-paddock: {spread: [zone, rack]}}");
	assert_waits("a", 2, "spread by zone would put 2 in a");
	assert_waits("a", 2, "or spread by rack would put 2 in 1");
}

static void a_pods_usual_platform_selector_matches(void **state)
{
	add_node("n1", "");
	deploy("a: {x-paddock: {nodeSelector: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}}},"
	       "b: {x-paddock: {nodeSelector: {kubernetes.io/arch: arm64}}}");
	assert_layout("a", "1");
	assert_layout("b", "0");
}

static void a_soft_taint_outweighs_a_soft_affinity(void **state)
{
	add_node("n1", "disk=ssd");
	add_node("n2", "");
	taint_node("n1", "busy:PreferNoSchedule");
	deploy("a: {x-paddock: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: "
	       "[{weight: 1, preference: {matchExpressions: [{key: disk, operator: Exists}]}}]}}}}");
	assert_layout("a", "0 1");
}

static void a_pause_can_be_tolerated_and_a_drain_cannot(void **state)
{
	add_node("n1", "");
	set_availability("n1", AVAILABILITY_PAUSE);
	deploy("a: {x-paddock: {tolerations: [{operator: Exists}]}}");
	assert_layout("a", "1");
	set_availability("n1", AVAILABILITY_DRAIN);
	assert_waits("a", 1, "1 node: drained");
}

static void node_affinity_binds_only_at_placement(void **state)
{
	add_node("n1", "disk=ssd");
	deploy("a: {x-paddock: {nodeSelector: {disk: ssd}}}");
	run(OP_NODE_UPDATE, &(struct node_update){ "n1", .add_labels = { &(struct label){ "disk", "hdd" }, 1 } });
	scale("a", 2);
	assert_layout("a", "1");
	assert_waits("a", 2, "nodeSelector disk=ssd not met");
}

static void selectors_see_our_own_labels(void **state)
{
	add_node("n1", "");
	add_node("n2", "");
	deploy("a: {deploy: {replicas: 3}, x-paddock: {affinity: {podAntiAffinity: {" REQUIRED
	       ": [{topologyKey: kubernetes.io/hostname,"
	       "labelSelector: {matchLabels: {paddock.stack: s}}, matchLabelKeys: [paddock.version]}]}}}}");
	assert_waits("a", 3, "avoids paddock.stack=s,paddock.version=1, which has 1 task in the same node");
}

static void each_near_may_be_met_by_another_task(void **state)
{
	add_node("n1", "zone=a");
	add_node("n2", "zone=a");
	deploy("x: {}, y: {}, a: {x-paddock: {near: [{service: x, by: zone}, y]}}");
	assert_layout("a", "0 1");
}

#define BY_DC_THEN_RACK "placement: {preferences: [{spread: node.labels.dc}, {spread: engine.labels.rack}]"

static void preferences_even_each_level_going_up_and_down(void **state)
{
	add_node("bare", "");
	add_node("n1", "dc=east,rack=1");
	add_node("n2", "dc=east,rack=1");
	add_node("n3", "dc=east,rack=2");
	add_node("n4", "dc=west,rack=1");
	deploy("a: {deploy: {replicas: 16, " BY_DC_THEN_RACK "}}}");
	assert_layout("a", "0 2 2 4 8");
	scale("a", 8);
	assert_layout("a", "0 1 1 2 4");
	deploy("b: {deploy: {replicas: 5, placement: {preferences: [{spread: node.id}]}}}");
	assert_layout("b", "1 1 1 1 1");
}

static void nodes_without_the_label_fill_last_and_empty_first(void **state)
{
	add_node("bare", "");
	add_node("n1", "dc=east,rack=1");
	deploy("a: {deploy: {replicas: 3, " BY_DC_THEN_RACK ", max_replicas_per_node: 2}}},"
	       "b: {deploy: {replicas: 3, placement: {max_replicas_per_node: 2}}, x-paddock: {spread: [{by: dc, soft: "
	       "true}]}}");
	assert_layout("a", "1 2");
	assert_layout("b", "1 2");
	scale("a", 2);
	scale("b", 2);
	assert_layout("a", "0 2");
	assert_layout("b", "0 2");
}

static void a_soft_spread_prefers_its_fullest_domain_to_no_label(void **state)
{
	add_node("bare", "");
	add_node("n1", "zone=a");
	add_node("full", "zone=b");
	deploy("wall: {deploy: {placement: {constraints: [node.hostname==full]}}, ports: ['1:1']},"
	       "a: {deploy: {replicas: 3}, x-paddock: {spread: [{by: zone, soft: true}], avoid: [wall]}}");
	assert_layout("a", "0 3 0");
}

static void scaling_down_heeds_the_tasks_of_others_that_a_selector_counts(void **state)
{
	add_node("n1", "zone=a");
	add_node("n2", "zone=b");
	deploy("old: {labels: [app=web], deploy: {replicas: 2, placement: {constraints: [node.hostname==n1]}}},"
	       "new: {labels: [app=web], deploy: {replicas: 6}, x-paddock: {topologySpreadConstraints: "
	       "[{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: "
	       "web}}}]}}");
	assert_layout("new", "2 4");
	scale("new", 2);
	assert_layout("new", "0 2");
}

static void tasks_told_to_stop_are_no_skew(void **state)
{
	add_node("n1", "zone=a");
	add_node("n2", "zone=b");
	deploy("a: {deploy: {replicas: 2}, x-paddock: {spread: [zone]}}");
	world.agents_stop = false;
	run(OP_PLAN, &(struct plan){ .desires = { &(struct desire){ .task = task_in("a", 2)->task.id,
								    .desired = DESIRED_SHUTDOWN },
						  1 } });
	scale("a", 3);
	assert_layout("a", "1 1");
}

static void platforms_have_two_names(void **state)
{
	add_node("n1", "");
	deploy("a: {platform: linux/amd64/v2}, b: {platform: linux/arm64}, c: {platform: linux}");
	assert_layout("a", "1");
	assert_layout("c", "1");
	assert_waits("b", 1, "needs the platform linux/arm64, not linux/x86_64");
}

static void offer(const char *ids, uint32_t licences, uint64_t memory_gib)
{
	SCOPED(node_description, machine);
	describe_machine(&machine);
	machine.memory_bytes = memory_gib * 1024 * MIB;
	*ARRAY_ADD(&machine.resources) = (struct offered_resource){ xstrdup("licence"), licences };
	*ARRAY_ADD(&machine.resources) = (struct offered_resource){ xstrdup("gpu") };
	text_split(ids, ",", &machine.resources.items[1].ids);
	run(OP_NODE_REPORT, &(struct node_report){ node_named("n1")->node.id, &machine });
	settle();
}

#define WANTS(kind, count)                                                                                             \
	"resources: {reservations: {generic_resources: [{discrete_resource_spec: {kind: " kind ", value: " count "}}]" \
	"}}"
#define assert_gpus(service, slot, ids)                                                                                \
	assert_string_equal(labels_get(&task_held(&task_in(service, slot)->task)->named_resources, "gpu"), ids)

static void named_resources_stay_with_their_tasks_across_leaders(void **state)
{
	add_node("n1", "");
	offer("a,b,c,d,e", 3, 8);
	deploy("one: {deploy: {" WANTS("gpu", "1") "}}, two: {deploy: {" WANTS(
		"gpu", "2") "}}, paid: {deploy: {replicas: 2, " WANTS("licence", "2") "}}");
	assert_gpus("two", 1, "b,c");
	assert_waits("paid", 2, "needs 2 of licence, and n1 has 1 free");
	scale("one", 0);
	change_leader();
	scale("two", 3);
	assert_gpus("two", 1, "b,c");
	assert_gpus("two", 2, "a,d");
	assert_waits("two", 3, "needs 2 of gpu, and n1 has 1 free");

	offer("a,c,d,e", 4, 8);
	assert_layout("paid", "2");
	assert_layout("two", "2");
	assert_gpus("two", 2, "a,d");
	assert_gpus("two", 3, "c,e");
}

static void a_node_that_shrinks_keeps_what_fits_by_priority(void **state)
{
	add_node("n1", "");
	deploy("low: {deploy: {resources: {reservations: {memory: 3G}}}}, high: {deploy: {resources: {reservations: "
	       "{memory: 3G}}}, x-paddock: {priority: 1}}, free: {}");
	uint64_t high = task_in("high", 1)->task.id;
	offer("", 0, 4);
	assert_int_equal(task_in("high", 1)->task.id, high);
	assert_int_equal(records_of("free"), 1);
	assert_waits("low", 1, "needs 3 GiB of memory, and n1 has 1 GiB free");
}

static void many_waiting_tasks_cost_one_note_and_block_nobody(void **state)
{
	add_node("n1", "");
	deploy("stuck: {deploy: {replicas: 20000, resources: {reservations: {memory: 9G}}}, x-paddock: {priority: 5}}");
	uint64_t index = world.state.index;
	deploy("small: {deploy: {resources: {reservations: {memory: 1G}}}}");
	assert_layout("small", "1");
	assert_waits("stuck", 20000, "n1 has 7 GiB free");
	assert_in_range(world.state.index - index, 1, 6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_taint_bars_and_no_execute_evicts_in_its_time),
		WORLD_TEST(a_task_that_a_taint_evicted_does_not_go_back),
		WORLD_TEST(a_toleration_counts_from_the_tasks_arrival),
		WORLD_TEST(two_spreads_that_bar_all_nodes_together_are_both_named),
		WORLD_TEST(a_pods_usual_platform_selector_matches),
		WORLD_TEST(a_soft_taint_outweighs_a_soft_affinity),
		WORLD_TEST(a_pause_can_be_tolerated_and_a_drain_cannot),
		WORLD_TEST(node_affinity_binds_only_at_placement),
		WORLD_TEST(selectors_see_our_own_labels),
		WORLD_TEST(each_near_may_be_met_by_another_task),
		WORLD_TEST(preferences_even_each_level_going_up_and_down),
		WORLD_TEST(nodes_without_the_label_fill_last_and_empty_first),
		WORLD_TEST(a_soft_spread_prefers_its_fullest_domain_to_no_label),
		WORLD_TEST(scaling_down_heeds_the_tasks_of_others_that_a_selector_counts),
		WORLD_TEST(tasks_told_to_stop_are_no_skew),
		WORLD_TEST(platforms_have_two_names),
		WORLD_TEST(named_resources_stay_with_their_tasks_across_leaders),
		WORLD_TEST(a_node_that_shrinks_keeps_what_fits_by_priority),
		WORLD_TEST(many_waiting_tasks_cost_one_note_and_block_nobody),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
