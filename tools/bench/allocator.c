/* Measures the allocator on one node of 384 CPUs in 24 NUMA nodes and 6 sockets, with two kinds of core and PCIe
 * switches, which random tasks have fragmented. */
#include <stdio.h>

#include "manager/scheduler/topology/allocate.h"
#include "proto/base/id.h"
#include "proto/base/units.h"
#include "store/state/tables.h"
#include "tools/bench/cpu_time.h"

enum { NODES = 24, CPUS = 384, RESIDENTS = 40, SAMPLES = 4000, REPEATS = 3 };
#define GIB (KIB * MIB)

static uint64_t seed = 1;

static uint32_t below(uint64_t limit)
{
	return (uint32_t)(id_next(&seed) % limit);
}

/* The sockets, of four NUMA nodes each, are in a ring. */
static uint32_t distance(uint32_t from, uint32_t to)
{
	uint32_t hops = (uint32_t)abs((int)(from / 4) - (int)(to / 4));
	return from == to ? 10 : 12 + 10 * MIN(hops, NODES / 4 - hops);
}

static struct node_description machine(void)
{
	struct node_description made = { 0 };
	for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
		uint32_t core = cpu % (CPUS / 2);
		*ARRAY_ADD(&made.cpus) = (struct cpu){ .index = cpu,
						       .core = core,
						       .cache = core / 4 * 4,
						       .numa = core / 8,
						       .socket = core / 32,
						       .kind = core % 8 < 6 ? CORE_PERFORMANCE : CORE_EFFICIENCY };
	}
	for (uint32_t numa = 0; numa < NODES; numa++) {
		*ARRAY_ADD(&made.numa) = (struct numa_node){ numa, (24 + below(16)) * GIB };
		*ARRAY_ADD(&made.hugepages) = (struct hugepage_pool){ 2 * MIB, numa, below(1024) };
		made.memory_bytes += made.numa.items[numa].memory_bytes;
		for (uint32_t other = 0; other < NODES; other++)
			ARRAY_PUSH(&made.numa.items[numa].distances, distance(numa, other));
		for (uint32_t count = below(5); count > 0; count--) {
			struct device *device = ARRAY_ADD(&made.devices);
			*device = (struct device){ xstrdup("nic"), xasprintf("%u.%u", numa, count), (int32_t)numa };
			ARRAY_PUSH(&device->switches, xasprintf("%u.%u", numa, below(2)));
		}
	}
	return made;
}

/* Makes a random request for at most what `span` NUMA nodes have. */
static void make_spec(struct service_spec *spec, int policy, uint32_t span)
{
	*spec = (struct service_spec){ .numa = policy,
				       .exclusive_cpus = 1 + below(12 * span),
				       .whole_cores = below(2),
				       .reservations.memory_bytes = below(24 * span) * GIB };
	*ARRAY_ADD(&spec->hugepages) = (struct hugepage_count){ 2 * MIB, 1 + below(400 * span) };
	if (below(2))
		*ARRAY_ADD(&spec->devices) = (struct resource_count){ xstrdup("nic"), 1 + below(2 * span) };
}

/* Runs the filters and, if the task fits, the allocator. */
static bool place(const struct node_info *node, const struct service_spec *spec, struct holdings *ret)
{
	bool fits = room_fits(node, &node->allocated, spec) &&
		    exclusive_cpus_available(node, &node->allocated, spec) >= spec->exclusive_cpus &&
		    (alignment_found(node, &node->allocated, spec) > 0 || spec->numa == NUMA_PREFER);
	if (fits)
		allocate(node, &node->allocated, spec, ret);
	return fits;
}

static void churn(struct node_info *node)
{
	static struct profile profiles[RESIDENTS];
	static struct task tasks[RESIDENTS];
	uint32_t at = below(RESIDENTS);
	allocations_count(&node->allocated, &tasks[at], &profiles[at], -1);
	schema_clear(&task_schema, &tasks[at]);
	schema_clear(&service_spec_schema, &profiles[at].spec);
	make_spec(&profiles[at].spec, NUMA_SINGLE, 1);
	tasks[at].held = NEW(struct holdings);
	if (below(2) && place(node, &profiles[at].spec, tasks[at].held))
		tasks[at].state = TASK_RUNNING;
	allocations_count(&node->allocated, &tasks[at], &profiles[at], +1);
}

static int compare_doubles(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

static void measure(struct node_info *node, int policy, uint32_t span)
{
	static double costs_us[SAMPLES];
	unsigned fitted = 0;
	for (size_t i = 0; i < SAMPLES; i++) {
		churn(node);
		SCOPED(service_spec, spec);
		make_spec(&spec, policy, 1 + below(span));
		for (int repeat = 0; repeat < REPEATS; repeat++) {
			SCOPED(holdings, held);
			double began_us = cpu_us();
			fitted += place(node, &spec, &held);
			double cost_us = cpu_us() - began_us;
			costs_us[i] = repeat == 0 ? cost_us : MIN(cost_us, costs_us[i]);
		}
	}
	qsort(costs_us, SAMPLES, sizeof(double), compare_doubles);
	printf("| `%s`, up to %u NUMA nodes' worth | %u%% | %.0f µs | %.0f µs | %.0f µs |\n",
	       enum_name(numa_policy_names, policy), span, 100 * fitted / REPEATS / SAMPLES, costs_us[SAMPLES / 2],
	       costs_us[SAMPLES * 99 / 100], costs_us[SAMPLES - 1]);
}

int main(void)
{
	static struct state state;
	struct node_info *node =
		tables_add_node(&state, &(struct node){ .id = 1, .name = xstrdup("large"), .description = machine() });
	puts("| Request | Fitted | Median | 99th percentile | Worst |\n|---|---|---|---|---|");
	measure(node, NUMA_SINGLE, 1);
	measure(node, NUMA_RESTRICTED, 16);
	measure(node, NUMA_PREFER, 16);
	return 0;
}
