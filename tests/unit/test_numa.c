/* CPUs, NUMA nodes, hugepages and devices through the whole planner. Node 0 has the CPUs 0-3,8-11. */
#include "manager/views/progress.h"
#include "proto/base/units.h"
#include "store/state/room.h"
#include "tests/unit/world.h"

#define OURS(keys) "x-paddock: {" keys "}"
#define PINNED(count, keys) OURS("cpus: {exclusive: " count "}, " keys)
#define assert_holds(service, slot, what, text)                                                                        \
	assert_string_equal(text_or(task_held(&task_in(service, slot)->task)->what, ""), text)
#define assert_devices(service, slot, text)                                                                            \
	assert_string_equal(text_or(labels_get(&task_held(&task_in(service, slot)->task)->devices, "nic"), ""), text)

static void two_single_tasks_take_a_numa_node_each(void **state)
{
	add_node("m", "");
	deploy("a: {deploy: {replicas: 2}, " PINNED("8", "numa: single") "}");
	assert_holds("a", 1, cpus, "0-3,8-11");
	assert_holds("a", 1, mems, "0");
	assert_holds("a", 2, cpus, "4-7,12-15");
	assert_holds("a", 2, mems, "1");
}

static void leave_three_in_each(void)
{
	add_node("m", "");
	deploy("left: {" PINNED("5", "") "}, right: {" PINNED("5", "") "}");
}

static void single_waits_with_figures_and_starts_when_there_is_room(void **state)
{
	leave_three_in_each();
	deploy("a: {" PINNED("4", "numa: single") "}");
	assert_waits(
		"a", 1,
		"no node fits: 1 node: needs 4 exclusive CPUs in one NUMA node, and the best NUMA node has 3 free");
	assert_int_equal(records_of("a"), 1);
	scale("right", 0);
	assert_layout("a", "1");
	assert_holds("a", 1, mems, "1");
}

static void prefer_goes_wherever_it_is_aligned_and_else_runs_unaligned(void **state)
{
	leave_three_in_each();
	deploy("loose: {" PINNED("4", "") "}");
	assert_layout("loose", "1");
	assert_holds("loose", 1, mems, "");
	scale("loose", 0);
	add_node("busy", "kind=busy");
	deploy("crowd: {deploy: {replicas: 5, placement: {constraints: [node.labels.kind==busy]}}}");
	deploy("a: {" PINNED("4",
			     "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: "
			     "100, preference: {matchExpressions: [{key: kind, operator: DoesNotExist}]}}]}}") "}");
	assert_layout("a", "0 1");
	deploy("indifferent: {" PINNED("4", "numa: none") "}");
	assert_layout("indifferent", "1 0");
	assert_holds("indifferent", 1, mems, "");
}

static void restricted_spans_only_what_an_empty_machine_would_need(void **state)
{
	leave_three_in_each();
	deploy("small: {" PINNED("4", "numa: restricted") "}");
	assert_waits("small", 1, "in one NUMA node");
	scale("small", 0);
	scale("left", 0);
	deploy("large: {deploy: {resources: {reservations: {memory: 2G}}}, " PINNED("10", "numa: restricted") "}");
	assert_holds("large", 1, mems, "0-1");
	assert_int_equal(
		allocations_share(&node_named("m")->allocated, (struct numa_share){ 1, SHARE_MEMORY }).share.amount,
		1024 * MIB);
}

static void isolate(struct node_description *machine, enum cpu_use use)
{
	ARRAY_EACH(cpu, &machine->cpus)
		if (cpu->core >= 6)
			cpu->use = (int)use;
}

static void offer_isolated(struct node_description *machine)
{
	isolate(machine, CPU_ISOLATED);
}

static void withhold_isolated(struct node_description *machine)
{
	isolate(machine, CPU_LEFT_ALONE);
}

static void isolated_cpus_go_to_those_that_ask_and_only_if_offered(void **state)
{
	add_node("m", "");
	redescribe_node("m", withhold_isolated);
	deploy("shared: {}, pinned: {" PINNED("11", "") "}, quiet: {" OURS("cpus: {exclusive: 2, pool: isolated}") "}");
	assert_holds("pinned", 1, cpus, "0-5,8-12");
	assert_waits("quiet", 1, "no node could ever fit it: 1 node: needs 2 isolated CPUs, and m has 0 free");
	redescribe_node("m", offer_isolated);
	assert_holds("quiet", 1, cpus, "6,14");
	deploy("more: {" PINNED("1", "") "}");
	assert_waits("more", 1, "needs 1 exclusive CPU, and m has 0 free");
}

static void add_hugepages(struct node_description *machine)
{
	for (uint32_t numa = 0; numa < 2; numa++)
		*ARRAY_ADD(&machine->hugepages) = (struct hugepage_pool){ 2 * MIB, numa, 10 };
}

static void unpinned_hugepages_count_against_the_machine(void **state)
{
	add_node("m", "");
	redescribe_node("m", add_hugepages);
	deploy("loose: {" OURS("hugepages: {2Mi: 12}, numa: none") "}");
	deploy("a: {" OURS("hugepages: {2Mi: 10}, numa: single") "}");
	assert_holds("loose", 1, mems, "");
	assert_waits("a", 1, "needs 10 hugepages of 2 MiB, and m has 8 free");
	scale("loose", 0);
	deploy("b: {deploy: {replicas: 2}, " OURS("hugepages: {2Mi: 5}, numa: single") "}");
	assert_holds("a", 1, mems, "0");
	assert_holds("b", 2, mems, "1");
}

static void aligned_memory_counts_against_its_numa_node(void **state)
{
	add_node("m", "");
	deploy("a: {deploy: {replicas: 3, resources: {reservations: {memory: 2500M}}}, " PINNED("1",
												"numa: single") "}");
	assert_holds("a", 2, mems, "1");
	assert_waits("a", 3, "needs 2.441 GiB of memory in one NUMA node, and the best NUMA node has 1.559 GiB free");
	deploy("plain: {deploy: {resources: {reservations: {memory: 3G}}}}");
	assert_layout("plain", "1");
}

static void one_numa_node_of_two_caches(struct node_description *machine)
{
	ARRAY_EACH(cpu, &machine->cpus)
		cpu->numa = 0;
}

static void seven_threads_stay_in_one_cache(void **state)
{
	add_node("m", "");
	redescribe_node("m", one_numa_node_of_two_caches);
	deploy("one: {" PINNED("1", "") "}");
	deploy("seven: {" PINNED("7", "") "}");
	assert_holds("one", 1, cpus, "0");
	assert_holds("seven", 1, cpus, "1-3,8-11");
}

static void preemption_frees_an_aligned_set(void **state)
{
	add_node("m", "");
	for (int i = 0; i < 8; i++) {
		AUTO_FREE char *service = xasprintf("low%d: {" PINNED("2", "priority: %d") "}", i, i % 4 == 0 ? 0 : 1);
		deploy(service);
	}
	world.agents_stop = false;
	deploy("high: {" PINNED("4", "numa: single, priority: 9") "}");
	const id_array *victims = &task_in("high", 1)->task.victims;
	assert_int_equal(victims->count, 2);
	const struct task_info *first = state_task(&world.state, victims->items[0]),
			       *second = state_task(&world.state, victims->items[1]);
	assert_string_equal(task_held(&first->task)->mems, task_held(&second->task)->mems);
	end_task(first, TASK_SHUTDOWN);
	assert_int_equal(task_in("high", 1)->task.state, TASK_PENDING);
	end_task(second, TASK_SHUTDOWN);
	assert_layout("high", "1");
	assert_string_equal(task_held(&task_in("high", 1)->task)->mems, task_held(&second->task)->mems);
}

static void whole_cores_are_never_shared(void **state)
{
	add_node("m", "");
	deploy("thread: {" PINNED("1", "") "}");
	deploy("whole: {" OURS("cpus: {exclusive: 3, whole_cores: true}") "}");
	assert_holds("whole", 1, cpus, "1-2,9-10");
	deploy("rest: {" OURS("cpus: {exclusive: 11, whole_cores: true}") "}");
	assert_waits("rest", 1, "needs 11 exclusive CPUs in whole cores, and m has 10 free");
}

static void a_single_task_without_cpus_keeps_one_of_its_numa_node_shared(void **state)
{
	add_node("m", "");
	deploy("a: {deploy: {replicas: 2}, " OURS("numa: single") "}");
	assert_holds("a", 1, mems, "0");
	assert_holds("a", 2, mems, "1");
	deploy("b: {" PINNED("8", "numa: single") "}");
	assert_waits("b", 1, "the best NUMA node has 7 free");
	deploy("c: {" PINNED("14", "numa: none") "}");
	assert_layout("c", "1");
	assert_false(hwloc_bitmap_isincluded(node_named("m")->layout.pools[CPU_GENERAL],
					     node_named("m")->allocated.exclusive_cpus));
	assert_int_equal(
		room_share(node_named("m"), &node_named("m")->allocated, (struct numa_share){ 0, SHARE_NANO_CPUS }),
		NANO_PER_CPU);
}

static void add_devices(struct node_description *machine)
{
	static const struct device devices[] = { { "nic", "far", 1 }, { "nic", "any", UNKNOWN_NUMA } };
	for (size_t i = 0; i < COUNT_OF(devices); i++)
		schema_copy(&device_schema, ARRAY_ADD(&machine->devices), &devices[i]);
}

static void lose_first_device(struct node_description *machine)
{
	schema_clear(&device_schema, machine->devices.items);
	ARRAY_REMOVE(&machine->devices, machine->devices.items);
}

static void lose_cpu_0(struct node_description *machine)
{
	ARRAY_REMOVE(&machine->cpus, machine->cpus.items);
}

static void devices_pull_a_task_to_their_node_and_unknown_ones_fit_anywhere(void **state)
{
	add_node("m", "");
	redescribe_node("m", add_devices);
	deploy("both: {" PINNED("2", "numa: single, devices: {nic: 2}") "}");
	assert_holds("both", 1, mems, "1");
	assert_devices("both", 1, "far,any");
	scale("both", 0);
	deploy("a: {deploy: {replicas: 3}, " PINNED("8", "numa: single, devices: {nic: 1}") "}");
	assert_devices("a", 1, "any");
	assert_devices("a", 2, "far");
	scale("a", 1);
	deploy("b: {" OURS("devices: {nic: 2}") "}");
	assert_waits("b", 1, "needs 2 of nic, and m has 1 free");
}

static void needs_that_lie_on_different_nodes_are_named_together(void **state)
{
	add_node("m", "");
	redescribe_node("m", add_devices);
	deploy("a: {" PINNED("7", "numa: single, devices: {nic: 2}") "}");
	deploy("b: {" PINNED("1", "") "}");
	scale("a", 0);
	deploy("c: {" PINNED("8", "numa: single, devices: {nic: 2}") "}");
	assert_waits("c", 1,
		     "needs 8 exclusive CPUs and 2 of nic in one NUMA node, and no NUMA node can spare all that");
}

static void a_task_whose_cpu_or_device_is_gone_is_replaced_and_no_other(void **state)
{
	add_node("m", "");
	redescribe_node("m", add_devices);
	deploy("a: {" PINNED("2", "") "}, b: {" PINNED("8", "devices: {nic: 1}") "}, c: {" PINNED("2", "") "}");
	assert_devices("b", 1, "far");
	redescribe_node("m", lose_cpu_0);
	assert_holds("a", 1, cpus, "2,10");
	redescribe_node("m", lose_first_device);
	assert_devices("b", 1, "any");
	assert_int_equal(records_of("a") + records_of("b"), 4);
	assert_int_equal(records_of("c"), 1);
}

static void a_request_beyond_every_node_fails_the_wait_at_once(void **state)
{
	add_node("m", "");
	deploy("a: {" PINNED("9", "numa: single") "}, b: {deploy: {replicas: 3}, " PINNED("8", "numa: single") "}");
	SCOPED(progress, never);
	SCOPED(progress, later);
	never = service_progress(&world.state, service_named("a")->service.id, 0);
	later = service_progress(&world.state, service_named("b")->service.id, 0);
	assert_int_equal(never.phase, PROGRESS_FAILED);
	assert_contains(never.message, "no node could ever fit it: 1 node: needs 9 exclusive CPUs");
	assert_int_equal(later.phase, PROGRESS_WAITING);
}

static void apply_refuses_a_device_or_a_share_that_is_taken(void **state)
{
	add_node("m", "");
	redescribe_node("m", add_devices);
	set_availability("m", AVAILABILITY_PAUSE);
	deploy("a: {deploy: {replicas: 4}, " OURS("numa: single") "}");
	struct label device = { "nic", "far" };
	struct numa_share memory = { 0, SHARE_MEMORY, .amount = 3000 * MIB };
	struct holdings holdings[] = { { .devices = { &device, 1 } }, { .shares = { &memory, 1 } } };
	struct binding bindings[4];
	for (uint32_t i = 0; i < 4; i++)
		bindings[i] =
			(struct binding){ task_in("a", i + 1)->task.id, node_named("m")->node.id, holdings[i / 2] };
	run(OP_PLAN, &(struct plan){ .bindings = { bindings, 4 }, .generation = world.state.generation });
	for (uint32_t i = 0; i < 4; i++)
		assert_int_equal(task_in("a", i + 1)->task.state, i % 2 == 0 ? TASK_ASSIGNED : TASK_PENDING);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(two_single_tasks_take_a_numa_node_each),
		WORLD_TEST(single_waits_with_figures_and_starts_when_there_is_room),
		WORLD_TEST(prefer_goes_wherever_it_is_aligned_and_else_runs_unaligned),
		WORLD_TEST(restricted_spans_only_what_an_empty_machine_would_need),
		WORLD_TEST(isolated_cpus_go_to_those_that_ask_and_only_if_offered),
		WORLD_TEST(unpinned_hugepages_count_against_the_machine),
		WORLD_TEST(aligned_memory_counts_against_its_numa_node),
		WORLD_TEST(seven_threads_stay_in_one_cache),
		WORLD_TEST(preemption_frees_an_aligned_set),
		WORLD_TEST(whole_cores_are_never_shared),
		WORLD_TEST(a_single_task_without_cpus_keeps_one_of_its_numa_node_shared),
		WORLD_TEST(devices_pull_a_task_to_their_node_and_unknown_ones_fit_anywhere),
		WORLD_TEST(needs_that_lie_on_different_nodes_are_named_together),
		WORLD_TEST(a_task_whose_cpu_or_device_is_gone_is_replaced_and_no_other),
		WORLD_TEST(a_request_beyond_every_node_fails_the_wait_at_once),
		WORLD_TEST(apply_refuses_a_device_or_a_share_that_is_taken),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
