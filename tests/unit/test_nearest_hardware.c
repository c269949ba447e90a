/* Tasks get the nearest NUMA nodes, one kind of core and one PCIe switch, on made-up machines and on real ones. */
#include "manager/scheduler/explain.h"
#include "manager/scheduler/scenario.h"
#include "proto/base/files.h"
#include "proto/base/units.h"
#include "proto/placement/topology.h"
#include "tests/unit/world.h"
#include "tools/fleet/simulate.h"

#define OURS(keys) "x-paddock: {" keys "}"
#define assert_holds(service, what, text)                                                                              \
	assert_string_equal(text_or(task_held(&task_in(service, 1)->task)->what, ""), text)

/* What the next node becomes. */
static struct node_description next_machine;

static void become_next_machine(struct node_description *machine)
{
	struct node_description before = *machine;
	machine->cpus = next_machine.cpus;
	machine->numa = next_machine.numa;
	machine->devices = next_machine.devices;
	next_machine.cpus = before.cpus;
	next_machine.numa = before.numa;
	next_machine.devices = before.devices;
	schema_clear(&node_description_schema, &next_machine);
}

static void add_next_machine(void)
{
	add_node("m", "");
	redescribe_node("m", become_next_machine);
	node_named("m")->node.agent_version = CLUSTER_VERSION;
}

/* Makes NUMA nodes of single-thread cores. `sockets` has a digit for each node. */
static void make_machine(const char *sockets, uint32_t cpus_a_node)
{
	for (uint32_t numa = 0; sockets[numa]; numa++) {
		*ARRAY_ADD(&next_machine.numa) = (struct numa_node){ numa, KIB * MIB };
		for (uint32_t first = numa * cpus_a_node, cpu = first; cpu < first + cpus_a_node; cpu++)
			*ARRAY_ADD(&next_machine.cpus) =
				(struct cpu){ cpu, cpu, first, numa, (uint32_t)(sockets[numa] - '0') };
	}
}

/* Reads a real machine, and skips the test if there is no such file. Its devices must be added before. */
static void read_machine(const char *name)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/data/topologies/%s.xml", text_or(getenv("PADDOCK_SHARED"), "../shared"), name);
	if (!file_exists(path)) {
		print_message("skipped: there is no hwloc file %s\n", path);
		schema_clear(&node_description_schema, &next_machine);
		skip();
	}
	assert_works(topology_of_file(path, &(struct offer){ 0 }, &next_machine, &err));
}

static void add_device(const char *resource, const char *address, int32_t numa, const char *switches)
{
	struct device *device = ARRAY_ADD(&next_machine.devices);
	*device = (struct device){ xstrdup(resource), xstrdup(address), numa };
	text_split(switches, " ", &device->switches);
}

static const char *held(const char *service, const char *resource)
{
	return text_or(labels_get(&task_held(&task_in(service, 1)->task)->devices, resource), "");
}

/* Saves the service's case and gives it to `simulate`. Returns the CPUs and devices of its answer, and the notes. */
static const char *simulated(const char *service)
{
	static char said[400];
	const struct service_info *info = service_named(service);
	SCOPED(scenario, scenario);
	SCOPED(explanation, explanation);
	scenario_capture(&world.state, info, 0, world.now_ms, &scenario);
	explain_placement(&world.state, service_profile(info), 0, world.now_ms, 1, &explanation);
	json_auto_t *saved = schema_to_brief_json(&scenario_schema, &scenario);
	json_auto_t *answer = NULL;
	assert_works(simulate_scenario(saved, &answer, &err));
	AUTO_FREE char *holdings = json_dumps(json_object_get(answer, "held"), JSON_COMPACT);
	assert_int_equal(explanation.candidates.count, 1);
	const string_array *notes = &explanation.candidates.items[0].notes;
	snprintf(said, sizeof(said), "%s %s", text_or(holdings, ""), notes->count > 0 ? notes->items[0] : "");
	return said;
}

static void one_socket_comes_before_two(void **state)
{
	make_machine("0011", 4);
	add_next_machine();
	deploy("small: {" OURS("cpus: {exclusive: 2}") "}");
	deploy("loose: {deploy: {replicas: 0}, " OURS("cpus: {exclusive: 8}, numa: none") "}");
	assert_contains(simulated("loose"), "\"cpus\":\"8-15\"");
	deploy("large: {" OURS("cpus: {exclusive: 8}, numa: restricted") "}");
	assert_holds("large", mems, "2-3");
}

static void the_smallest_distance_wins_within_a_socket(void **state)
{
	static const uint32_t distances[4][4] = {
		{ 10, 20, 20, 12 }, { 20, 10, 16, 20 }, { 20, 16, 10, 20 }, { 12, 20, 20, 10 }
	};
	make_machine("0000", 4);
	for (int from = 0; from < 4; from++)
		for (int to = 0; to < 4; to++)
			ARRAY_PUSH(&next_machine.numa.items[from].distances, distances[from][to]);
	add_next_machine();
	deploy("a: {" OURS("cpus: {exclusive: 8}") "}");
	assert_holds("a", mems, "0,3");
}

static void a_xeon_with_sub_numa_clusters_keeps_to_its_free_socket(void **state)
{
	read_machine("xeon-2s-snc");
	add_next_machine();
	deploy("small: {" OURS("cpus: {exclusive: 2}") "}");
	deploy("large: {" OURS("cpus: {exclusive: 40}, numa: restricted") "}");
	assert_holds("small", mems, "0");
	assert_holds("large", mems, "1,3");
}

static void an_epyc_without_distances_keeps_to_its_free_socket(void **state)
{
	read_machine("epyc-7451");
	add_next_machine();
	deploy("small: {" OURS("cpus: {exclusive: 2}") "}");
	deploy("large: {" OURS("cpus: {exclusive: 48}, numa: restricted") "}");
	assert_holds("small", mems, "0");
	assert_holds("large", mems, "4-7");
}

/* The CPUs 0-5 are efficiency cores, and 6-9 performance cores. */
static void add_hybrid_machine(void)
{
	make_machine("0", 10);
	for (int cpu = 0; cpu < 6; cpu++)
		next_machine.cpus.items[cpu].kind = CORE_EFFICIENCY;
	add_next_machine();
}

static void performance_cores_come_first_and_a_task_gets_one_kind_where_that_fits(void **state)
{
	add_hybrid_machine();
	deploy("one: {" OURS("cpus: {exclusive: 1}") "}");
	assert_holds("one", cpus, "6");
	deploy("four: {" OURS("cpus: {exclusive: 4}") "}");
	assert_holds("four", cpus, "0-3");
	deploy("rest: {deploy: {replicas: 0}, " OURS("cpus: {exclusive: 4}") "}");
	assert_string_equal(simulated("rest"), "{\"cpus\":\"4,7-9\",\"mems\":\"0\"} on both kinds of core");
}

static void a_stated_kind_is_a_requirement(void **state)
{
	add_hybrid_machine();
	deploy("slow: {" OURS("cpus: {exclusive: 2, kind: efficiency}") "}");
	assert_holds("slow", cpus, "0-1");
	assert_contains(simulated("slow"), "\"2-3\"");
	deploy("fast: {deploy: {replicas: 2}, " OURS("cpus: {exclusive: 3, kind: performance}") "}");
	assert_holds("fast", cpus, "6-8");
	assert_waits("fast", 2, "needs 3 exclusive performance CPUs, and m has 1 free");
}

static void cores_that_are_all_alike_are_performance_cores(void **state)
{
	make_machine("0", 4);
	add_next_machine();
	deploy("fast: {" OURS("cpus: {exclusive: 2, kind: performance}") "}, slow: {" OURS(
		"cpus: {exclusive: 2, kind: efficiency}") "}");
	assert_layout("fast", "1");
	assert_waits("slow", 1, "needs 2 exclusive efficiency CPUs, and m has 0 free");
}

/* The cores are 0 and 1-2 under one cache, and 3-4 under another. Filling the first cache would take them all. */
static void whole_cores_leave_a_shared_cpu_to_a_task_that_uses_one(void **state)
{
	make_machine("0", 5);
	struct cpu *cpus = next_machine.cpus.items;
	cpus[2].core = 1;
	cpus[4].core = cpus[3].cache = cpus[4].cache = 3;
	add_next_machine();
	deploy("alone: {deploy: {replicas: 0}, " OURS("cpus: {exclusive: 4, whole_cores: true}") "}");
	assert_contains(simulated("alone"), "\"cpus\":\"0-4\"");
	deploy("both: {" OURS("cpus: {exclusive: 4, whole_cores: true, shared: true}") "}");
	assert_holds("both", cpus, "1-4");
}

static void a_hybrid_intel_gives_its_performance_cores_first(void **state)
{
	read_machine("intel-hybrid");
	add_next_machine();
	deploy("one: {" OURS("cpus: {exclusive: 1}") "}");
	deploy("three: {" OURS("cpus: {exclusive: 3}") "}");
	deploy("slow: {" OURS("cpus: {exclusive: 8, kind: efficiency}") "}");
	assert_holds("one", cpus, "0");
	assert_holds("three", cpus, "1-3");
	assert_holds("slow", cpus, "12-19");
}

static void devices_share_the_innermost_switch_and_leave_whole_switches_free(void **state)
{
	make_machine("0", 4);
	add_device("gpu", "a1", 0, "a");
	add_device("gpu", "a2", 0, "a");
	add_device("gpu", "a3", 0, "a");
	add_device("gpu", "b1", 0, "b left");
	add_device("gpu", "b2", 0, "b right");
	add_device("nic", "b3", 0, "b right");
	add_device("nic", "a4", 0, "a");
	add_next_machine();
	deploy("pair: {" OURS("devices: {gpu: 1, nic: 1}") "}");
	assert_string_equal(held("pair", "gpu"), "b2");
	assert_string_equal(held("pair", "nic"), "b3");
	deploy("four: {deploy: {replicas: 0}, " OURS("devices: {gpu: 4}") "}");
	assert_contains(simulated("four"), "devices not under one PCIe switch");
	deploy("one: {" OURS("devices: {gpu: 1}") "}");
	assert_string_equal(held("one", "gpu"), "b1");
	deploy("three: {deploy: {replicas: 0}, " OURS("devices: {gpu: 3}") "}");
	assert_contains(simulated("three"), "\"gpu\":\"a1,a2,a3\"");
	assert_contains(simulated("three"), "devices under one PCIe switch");
}

static void a_xeon_with_two_switches_keeps_each_task_under_one(void **state)
{
	static const char *const buses[] = { "1a", "3e", "1b", "1c", "1d", "1e", "3d", "3f", "40", "41" };
	for (size_t i = 0; i < COUNT_OF(buses); i++) {
		char address[20];
		snprintf(address, sizeof(address), "0000:%s:00.0", buses[i]);
		add_device(i < 2 ? "nic" : "accelerator", address, 0, "");
	}
	read_machine("xeon-2s-smt-pci");
	add_next_machine();
	deploy("first: {" OURS("devices: {nic: 1}") "}");
	deploy("pair: {" OURS("devices: {accelerator: 1, nic: 1}") "}");
	assert_string_equal(held("pair", "nic"), "0000:3e:00.0");
	assert_string_equal(held("pair", "accelerator"), "0000:3d:00.0");
	deploy("one: {" OURS("devices: {accelerator: 1}") "}");
	deploy("four: {" OURS("devices: {accelerator: 4}") "}");
	assert_string_equal(held("four", "accelerator"), "0000:1b:00.0,0000:1c:00.0,0000:1d:00.0,0000:1e:00.0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(one_socket_comes_before_two),
		WORLD_TEST(the_smallest_distance_wins_within_a_socket),
		WORLD_TEST(a_xeon_with_sub_numa_clusters_keeps_to_its_free_socket),
		WORLD_TEST(an_epyc_without_distances_keeps_to_its_free_socket),
		WORLD_TEST(performance_cores_come_first_and_a_task_gets_one_kind_where_that_fits),
		WORLD_TEST(a_stated_kind_is_a_requirement),
		WORLD_TEST(cores_that_are_all_alike_are_performance_cores),
		WORLD_TEST(whole_cores_leave_a_shared_cpu_to_a_task_that_uses_one),
		WORLD_TEST(a_hybrid_intel_gives_its_performance_cores_first),
		WORLD_TEST(devices_share_the_innermost_switch_and_leave_whole_switches_free),
		WORLD_TEST(a_xeon_with_two_switches_keeps_each_task_under_one),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
