/*
 * Random tasks come and go on one machine. Each answer of the allocator is judged by brute force over the sets of NUMA
 * nodes, from the description and the tasks' own records.
 */
#include <glob.h>

#include "manager/scheduler/topology/allocate.h"
#include "manager/scheduler/topology/nearest.h"
#include "proto/base/id.h"
#include "proto/base/units.h"
#include "proto/placement/topology.h"
#include "store/state/tables.h"
#include "tests/check.h"

#define PAGE (2 * MIB)
#define ANY_NODE (-2)
enum { MOST_TASKS = 64, MOST_CPUS = 512, BRUTE_FORCE_NODES = 8, LARGEST_SET_BEYOND = 3 };

static uint64_t seed;
static struct state state;
static struct node_info *node;
static const struct node_description *machine;
static struct resident {
	struct profile profile;
	struct task task;
} residents[MOST_TASKS];
static struct {
	unsigned placed, refused, spanning, unaligned, rounded_up, had_farther, by_kinds[3], together, apart;
} seen;

static uint32_t below(uint64_t limit)
{
	return (uint32_t)(id_next(&seed) % limit);
}

#define RESIDENTS_EACH(each)                                                                                           \
	for (struct resident *each = residents; each < residents + MOST_TASKS; each++)                                 \
		if (task_holds(&each->task))

/* What is free on one NUMA node, or with ANY_NODE on the machine. */
struct stock {
	int64_t memory, pages, devices, nano_cpus, shared_cpus, keeps_one;
	bool can_take[MOST_CPUS + 1]; /* whether exactly that many exclusive CPUs can be taken */
};

static void count_residents(int numa, struct stock *stock, hwloc_bitmap_t held)
{
	RESIDENTS_EACH(each) {
		const struct service_spec *spec = &each->profile.spec;
		AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_of(task_held(&each->task)->cpus);
		hwloc_bitmap_or(held, held, cpus);
		if (numa == ANY_NODE) {
			stock->memory -= (int64_t)spec->reservations.memory_bytes;
			stock->pages -= spec->hugepages.count > 0 ? spec->hugepages.items[0].count : 0;
			stock->nano_cpus -= (int64_t)spec->reservations.nano_cpus;
			stock->keeps_one |= spec->exclusive_cpus == 0;
		}
		ARRAY_EACH(share, &task_held(&each->task)->shares) {
			if ((int)share->numa != numa)
				continue;
			*(share->kind == SHARE_MEMORY      ? &stock->memory
			  : share->kind == SHARE_HUGEPAGES ? &stock->pages
							   : &stock->nano_cpus) -= (int64_t)share->amount;
			stock->keeps_one |= share->kind == SHARE_NANO_CPUS;
		}
	}
}

static bool device_is_free(const struct device *device)
{
	RESIDENTS_EACH(each)
		if (strstr(text_or(labels_get(&task_held(&each->task)->devices, "nic"), ""), device->address))
			return false;
	return true;
}

static void add_choice(bool *sums, unsigned size)
{
	for (unsigned sum = MOST_CPUS; sum >= size; sum--)
		sums[sum] |= sums[sum - size];
}

static bool is_of_kind(const struct cpu *cpu, const struct service_spec *spec)
{
	return spec->cpu_kind == CPU_KIND_ANY ||
	       (spec->cpu_kind == CPU_KIND_EFFICIENCY) == (cpu->kind == CORE_EFFICIENCY);
}

static struct stock stock_of(int numa, const struct service_spec *spec, bool is_empty)
{
	struct stock stock = { .can_take = { true } };
	AUTO_CPUSET hwloc_bitmap_t held = cpuset_new();
	if (!is_empty)
		count_residents(numa, &stock, held);
	const struct numa_node *listed = numa_find(&machine->numa, (uint32_t)numa);
	stock.memory += (int64_t)(numa == ANY_NODE ? machine->memory_bytes : listed ? listed->memory_bytes : 0);
	ARRAY_EACH(pool, &machine->hugepages)
		stock.pages +=
			pool->page_bytes == PAGE && (numa == ANY_NODE || (int)pool->numa == numa) ? pool->count : 0;
	ARRAY_EACH(device, &machine->devices)
		stock.devices += (numa == ANY_NODE || device->numa == numa) && (is_empty || device_is_free(device));
	unsigned threads[MOST_CPUS] = { 0 }, usable[MOST_CPUS] = { 0 };
	ARRAY_EACH(cpu, &machine->cpus) {
		bool is_free = (numa == ANY_NODE || (int)cpu->numa == numa) && !hwloc_bitmap_isset(held, cpu->index);
		threads[cpu->core]++;
		usable[cpu->core] += is_free && cpu->use == spec->cpu_pool && is_of_kind(cpu, spec);
		stock.shared_cpus += is_free && cpu->use == CPU_GENERAL;
	}
	stock.nano_cpus += stock.shared_cpus * (int64_t)NANO_PER_CPU;
	int64_t spare = spec->cpu_pool == CPU_GENERAL
				? MIN(stock.nano_cpus / (int64_t)NANO_PER_CPU, stock.shared_cpus - stock.keeps_one)
				: MOST_CPUS;
	unsigned loose = 0;
	for (unsigned core = 0; core < MOST_CPUS; core++) {
		loose += usable[core];
		if (spec->whole_cores && usable[core] > 0 && usable[core] == threads[core])
			add_choice(stock.can_take, usable[core]);
	}
	for (unsigned count = 1; count <= MOST_CPUS; count++)
		stock.can_take[count] = count <= spare && (spec->whole_cores ? stock.can_take[count] : count <= loose);
	return stock;
}

static bool has_room(const struct stock *whole, const struct stock *const *parts, unsigned count, int64_t loose_devices,
		     const struct service_spec *spec, int64_t most_cpus)
{
	struct stock sum = { .devices = loose_devices, .can_take = { true } };
	for (unsigned i = 0; i < count; i++) {
		sum.memory += parts[i]->memory;
		sum.pages += parts[i]->pages;
		sum.devices += parts[i]->devices;
		sum.nano_cpus += parts[i]->nano_cpus;
		sum.shared_cpus += parts[i]->shared_cpus;
		for (int before = (int)spec->exclusive_cpus - 1; before >= 0; before--)
			for (int more = 1; sum.can_take[before] && before + more <= (int)spec->exclusive_cpus + 3;
			     more++)
				sum.can_take[before + more] |= parts[i]->can_take[more];
	}
	int64_t cpus = spec->exclusive_cpus;
	while (cpus <= most_cpus && !sum.can_take[cpus])
		cpus++;
	return (spec->exclusive_cpus > 0 ? cpus <= most_cpus
					 : sum.shared_cpus > 0 && MIN(sum.nano_cpus, whole->nano_cpus) >=
									  (int64_t)spec->reservations.nano_cpus) &&
	       MIN(sum.memory, whole->memory) >= (int64_t)spec->reservations.memory_bytes &&
	       (spec->hugepages.count == 0 || MIN(sum.pages, whole->pages) >= spec->hugepages.items[0].count) &&
	       (spec->devices.count == 0 || sum.devices >= spec->devices.items[0].count);
}

struct brute {
	const struct service_spec *spec;
	struct stock whole, parts[MOST_NUMA_NODES];
	int64_t loose_devices, most_cpus;
	const struct stock *chosen[MOST_NUMA_NODES];
};

static bool some_set_fits(struct brute *brute, unsigned first, unsigned count, unsigned size)
{
	if (count == size)
		return has_room(&brute->whole, brute->chosen, size, brute->loose_devices, brute->spec,
				brute->most_cpus);
	for (unsigned position = first; position < machine->numa.count; position++) {
		brute->chosen[count] = &brute->parts[position];
		if (some_set_fits(brute, position + 1, count + 1, size))
			return true;
	}
	return false;
}

static struct brute *brute_new(const struct service_spec *spec, bool is_empty)
{
	struct brute *brute = NEW(struct brute);
	brute->spec = spec;
	brute->whole = stock_of(ANY_NODE, spec, is_empty);
	brute->loose_devices = stock_of(UNKNOWN_NUMA, spec, is_empty).devices;
	for (brute->most_cpus = MOST_CPUS; !brute->whole.can_take[brute->most_cpus];)
		brute->most_cpus--;
	for (unsigned position = 0; position < machine->numa.count; position++) {
		brute->parts[position] = stock_of((int)machine->numa.items[position].index, spec, is_empty);
		brute->chosen[position] = &brute->parts[position];
	}
	return brute;
}

/* Returns the fewest NUMA nodes that have room, or 0, and tells whether the machine as a whole has room. */
static unsigned fewest_nodes(const struct service_spec *spec, bool is_empty, bool *ret_fits)
{
	AUTO_FREE struct brute *brute = brute_new(spec, is_empty);
	/* CPUs on a NUMA node without memory are available only to tasks that are not aligned. */
	AUTO_CPUSET hwloc_bitmap_t all = must_have(hwloc_bitmap_alloc_full());
	AUTO_CPUSET hwloc_bitmap_t with_cpus = description_nodes_of(machine, all);
	unsigned count = (unsigned)machine->numa.count;
	CPUS_EACH(numa, with_cpus) {
		if (!numa_find(&machine->numa, (uint32_t)numa)) {
			brute->parts[count] = stock_of(numa, spec, is_empty);
			brute->chosen[count] = &brute->parts[count];
			count++;
		}
	}

	*ret_fits = has_room(&brute->whole, brute->chosen, count, brute->loose_devices, spec, brute->most_cpus);
	unsigned most = machine->numa.count <= BRUTE_FORCE_NODES ? (unsigned)machine->numa.count : LARGEST_SET_BEYOND;
	for (unsigned size = 1; size <= most; size++)
		if (some_set_fits(brute, 0, 0, size))
			return size;
	return 0;
}

/* How good a place is. Less is better, and each figure matters more than the next. */
enum figure { DISTANCE, SOCKETS, KINDS, APART, FIGURES };
struct figures {
	uint64_t of[FIGURES];
};

static int figures_compare(const struct figures *a, const struct figures *b, unsigned count)
{
	int order = 0;
	for (unsigned i = 0; i < count && order == 0; i++)
		order = COMPARE(a->of[i], b->of[i]);
	return order;
}

static bool set_has(numa_set set, int64_t numa)
{
	const struct numa_node *listed = numa_find(&machine->numa, (uint32_t)numa);
	return listed && set & NUMA_BIT(listed - machine->numa.items);
}

static numa_set set_of(hwloc_const_bitmap_t nodes)
{
	numa_set set = 0;
	for (unsigned position = 0; position < machine->numa.count; position++)
		set |= hwloc_bitmap_isset(nodes, machine->numa.items[position].index) ? NUMA_BIT(position) : 0;
	return set;
}

static bool set_fits(struct brute *brute, numa_set set)
{
	unsigned count = 0;
	for (; set; set &= set - 1)
		brute->chosen[count++] = &brute->parts[__builtin_ctzll(set)];
	return some_set_fits(brute, 0, count, count);
}

static struct figures spread_of(numa_set set)
{
	struct figures figures = { 0 };
	if (numa_set_count(set) == 1)
		return figures;
	ARRAY_EACH(from, &machine->numa)
		for (size_t to = 0; set_has(set, from->index) && to < from->distances.count; to++)
			if (set & NUMA_BIT(to) && from != machine->numa.items + to)
				figures.of[DISTANCE] += from->distances.items[to];
	AUTO_CPUSET hwloc_bitmap_t sockets = cpuset_new();
	ARRAY_EACH(cpu, &machine->cpus)
		if (set_has(set, cpu->numa))
			hwloc_bitmap_set(sockets, cpu->socket);
	figures.of[SOCKETS] = cpuset_count(sockets);
	return figures;
}

/* Returns the most levels of switch that `count` of these devices have in common. */
static size_t levels_shared(const device_array *devices, size_t count)
{
	size_t most = 0;
	ARRAY_EACH(device, devices) {
		for (size_t level = 0; level < device->switches.count; level++) {
			size_t beneath = 0;
			ARRAY_EACH(other, devices)
				beneath += level < other->switches.count &&
					   text_equal(other->switches.items[level], device->switches.items[level]);
			most = beneath >= count ? MAX(most, level + 1) : most;
		}
	}
	return most;
}

/* Lists the free devices in the set, and those on no known NUMA node too if that is not enough. */
static device_array devices_near(numa_set set, size_t count)
{
	device_array near = { 0 };
	ARRAY_EACH(device, &machine->devices)
		if (set_has(set, device->numa) && device_is_free(device))
			ARRAY_PUSH(&near, *device);
	bool is_enough = near.count >= count;
	ARRAY_EACH(device, &machine->devices)
		if (!is_enough && device->numa < 0 && device_is_free(device))
			ARRAY_PUSH(&near, *device);
	return near;
}

/* Tries every subset for the fewest outermost switches. Devices under none count as one for each NUMA node. */
static unsigned fewest_switches(const device_array *devices, unsigned count)
{
	unsigned fewest = UINT32_MAX;
	for (numa_set subset = 0; subset < NUMA_BIT(devices->count); subset++) {
		if (numa_set_count(subset) != count)
			continue;
		AUTO(labels_clear) label_array switches = { 0 };
		for (numa_set left = subset; left; left &= left - 1) {
			const struct device *device = &devices->items[__builtin_ctzll(left)];
			AUTO_FREE char *of_node = xasprintf("%d", device->numa);
			labels_set(&switches, device->switches.count > 0 ? device->switches.items[0] : of_node, "");
		}
		fewest = MIN(fewest, (unsigned)switches.count);
	}
	return fewest;
}

/* Checks the devices against all others that the task could have had in its set. Returns whether they are apart. */
static bool judge_devices(const struct holdings *held, numa_set set)
{
	AUTO(string_array_clear) string_array addresses = { 0 };
	AUTO_ARRAY device_array taken = { 0 };
	holdings_addresses(held, &addresses);
	ARRAY_EACH(address, &addresses)
		ARRAY_PUSH(&taken, *device_find(&machine->devices, *address));
	if (taken.count < 2)
		return false;
	AUTO_ARRAY device_array near = devices_near(set, taken.count);
	size_t levels = levels_shared(&taken, taken.count);
	assert_int_equal(levels, levels_shared(&near, taken.count));
	assert_int_equal(fewest_switches(&taken, (unsigned)taken.count), fewest_switches(&near, (unsigned)taken.count));
	++*(levels > 0 ? &seen.together : &seen.apart);
	return levels == 0;
}

/* Returns 0 for performance cores alone, 1 for efficiency cores alone, and 2 for both. */
static unsigned kinds_of(const char *list)
{
	AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_of(list);
	unsigned kinds = 0;
	ARRAY_EACH(cpu, &machine->cpus)
		kinds |= hwloc_bitmap_isset(cpus, cpu->index) ? 1u << cpu->kind : 0;
	return MAX(kinds, 1) - 1;
}

/* Returns the next larger number with as many bits set. */
static numa_set next_set(numa_set set)
{
	numa_set carried = set + (set & -set);
	return carried | (set ^ carried) >> __builtin_ctzll(set) >> 2;
}

/* Checks that no other set of as many NUMA nodes would have been a better place. */
static void judge_nearness(const struct service_spec *spec, const struct holdings *held, numa_set taken)
{
	struct service_spec fast = *spec, slow = *spec;
	fast.cpu_kind = CPU_KIND_PERFORMANCE;
	slow.cpu_kind = CPU_KIND_EFFICIENCY;
	AUTO_FREE struct brute *any = brute_new(spec, false);
	AUTO_FREE struct brute *of_fast = brute_new(&fast, false);
	AUTO_FREE struct brute *of_slow = brute_new(&slow, false);
	size_t devices = spec->devices.count > 0 ? spec->devices.items[0].count : 0;
	struct figures actual = spread_of(taken), best = { { UINT64_MAX } };
	actual.of[KINDS] = spec->cpu_kind == CPU_KIND_ANY ? kinds_of(held->cpus) : 0;
	actual.of[APART] = devices > 0 && judge_devices(held, taken);
	unsigned as_near = 0, farther = 0;
	for (numa_set set = NUMA_BIT(numa_set_count(taken)) - 1; set < NUMA_BIT(machine->numa.count);
	     set = next_set(set)) {
		if (!set_fits(any, set))
			continue;
		struct figures figures = spread_of(set);
		farther += figures_compare(&figures, &actual, KINDS) > 0;
		as_near += figures_compare(&figures, &actual, KINDS) == 0;
		AUTO_ARRAY device_array near = devices_near(set, devices);
		figures.of[KINDS] = spec->cpu_kind != CPU_KIND_ANY || set_fits(of_fast, set) ? 0
				    : set_fits(of_slow, set)                                 ? 1
											     : 2;
		figures.of[APART] = devices > 1 && levels_shared(&near, devices) == 0;
		best = figures_compare(&figures, &best, FIGURES) < 0 ? figures : best;
	}
	for (unsigned i = 0; i < (as_near <= MOST_NEAREST_SETS ? FIGURES : KINDS); i++)
		if (actual.of[i] != best.of[i])
			fail_msg("%u CPUs, whole %d, policy %d, on %s: figure %u is %" PRIu64 ", and could be %" PRIu64,
				 spec->exclusive_cpus, spec->whole_cores, spec->numa, text_or(held->cpus, "none"), i,
				 actual.of[i], best.of[i]);
	seen.had_farther += farther > 0;
	seen.by_kinds[actual.of[KINDS]]++;
}

/* The CPUs of a task that is not aligned are as near together as if it had asked for nothing else. */
static void judge_unaligned_cpus(const struct service_spec *spec, const struct holdings *held)
{
	struct service_spec of_cpus = { .exclusive_cpus = spec->exclusive_cpus,
					.cpu_pool = spec->cpu_pool,
					.cpu_kind = spec->cpu_kind,
					.whole_cores = spec->whole_cores };
	AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_of(held->cpus);
	AUTO_CPUSET hwloc_bitmap_t nodes = description_nodes_of(machine, cpus);
	unsigned fewest = fewest_nodes(&of_cpus, false, &(bool){ false });
	if (fewest == 0 || numa_set_count(set_of(nodes)) < cpuset_count(nodes))
		return;
	assert_int_equal(cpuset_count(nodes), fewest);
	judge_nearness(&of_cpus, held, set_of(nodes));
}

static void make_spec(struct service_spec *spec)
{
	uint64_t nodes = machine->numa.count,
		 span = 1 + (below(3) == 0 ? below(MIN(nodes, LARGEST_SET_BEYOND - 1)) : 0);
	spec->numa = (int)below(4);
	if (below(5) != 0) {
		spec->cpu_pool = below(8) == 0 ? CPU_ISOLATED : CPU_GENERAL;
		spec->exclusive_cpus =
			1 + below(spec->cpu_pool == CPU_ISOLATED ? 3 : MAX(machine->cpus.count * span / nodes, 1));
		spec->whole_cores = below(3) == 0;
		spec->cpu_kind = below(6) == 0 ? 1 + (int)below(2) : CPU_KIND_ANY;
	} else {
		spec->reservations.nano_cpus = below(5) * NANO_PER_CPU / 2;
	}
	if (below(2))
		spec->reservations.memory_bytes = machine->memory_bytes / nodes * span / 100 * below(90);
	if (below(4) == 0)
		*ARRAY_ADD(&spec->hugepages) = (struct hugepage_count){ PAGE, 1 + below(8 * span) };
	if (below(3) == 0)
		*ARRAY_ADD(&spec->devices) = (struct resource_count){ xstrdup("nic"), 1 + below(3 * span) };
}

static void judge_holdings(const struct service_spec *spec, const struct holdings *held, unsigned aligned_on)
{
	AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_of(held->cpus);
	AUTO_CPUSET hwloc_bitmap_t mems = cpuset_of(held->mems);
	AUTO_CPUSET hwloc_bitmap_t cores = cpuset_new();
	assert_true(spec->whole_cores ? cpuset_count(cpus) >= spec->exclusive_cpus &&
						cpuset_count(cpus) < spec->exclusive_cpus + 4
				      : cpuset_count(cpus) == spec->exclusive_cpus);
	assert_int_equal(cpuset_count(mems), aligned_on);
	RESIDENTS_EACH(each) {
		AUTO_CPUSET hwloc_bitmap_t theirs = cpuset_of(task_held(&each->task)->cpus);
		assert_false(hwloc_bitmap_intersects(cpus, theirs));
	}
	ARRAY_EACH(cpu, &machine->cpus) {
		if (hwloc_bitmap_isset(cpus, cpu->index)) {
			assert_true(cpu->use == spec->cpu_pool && is_of_kind(cpu, spec) &&
				    (aligned_on == 0 || hwloc_bitmap_isset(mems, cpu->numa)));
			hwloc_bitmap_set(cores, cpu->core);
		}
	}
	ARRAY_EACH(cpu, &machine->cpus)
		assert_false(spec->whole_cores && hwloc_bitmap_isset(cores, cpu->core) &&
			     !hwloc_bitmap_isset(cpus, cpu->index));
	AUTO(string_array_clear) string_array addresses = { 0 };
	holdings_addresses(held, &addresses);
	assert_int_equal(addresses.count, spec->devices.count > 0 ? spec->devices.items[0].count : 0);
	ARRAY_EACH(address, &addresses) {
		const struct device *device = must_have((void *)device_find(&machine->devices, *address));
		assert_true(device_is_free(device) &&
			    (aligned_on == 0 || device->numa < 0 || hwloc_bitmap_isset(mems, (unsigned)device->numa)));
	}
	uint64_t sums[3] = { 0 };
	ARRAY_EACH(share, &held->shares) {
		assert_true(hwloc_bitmap_isset(mems, share->numa));
		sums[share->kind] += share->amount;
	}
	assert_int_equal(sums[SHARE_MEMORY], aligned_on > 0 ? spec->reservations.memory_bytes : 0);
	assert_int_equal(sums[SHARE_NANO_CPUS], aligned_on > 0 ? spec->reservations.nano_cpus : 0);
	assert_int_equal(sums[SHARE_HUGEPAGES],
			 aligned_on > 0 && spec->hugepages.count > 0 ? spec->hugepages.items[0].count : 0);
	seen.spanning += aligned_on > 1;
	seen.rounded_up += cpuset_count(cpus) > spec->exclusive_cpus;
}

static void judge_nothing_is_promised_twice(void)
{
	for (size_t position = 0; position <= machine->numa.count; position++) {
		struct stock stock =
			stock_of(position < machine->numa.count ? (int)machine->numa.items[position].index : ANY_NODE,
				 &(struct service_spec){ 0 }, false);
		assert_true(stock.memory >= 0 && stock.pages >= 0 && stock.nano_cpus >= 0 &&
			    stock.shared_cpus >= stock.keeps_one);
	}
}

static void try_to_place(struct resident *newcomer)
{
	const struct service_spec *spec = &newcomer->profile.spec;
	bool fits, would_fit;
	unsigned fewest = fewest_nodes(spec, false, &fits),
		 bound = spec->numa == NUMA_SINGLE ? 1 : fewest_nodes(spec, true, &would_fit);
	if (bound == 0 && machine->numa.count > BRUTE_FORCE_NODES)
		return;
	bool has_local_devices = false;
	ARRAY_EACH(device, &machine->devices)
		has_local_devices |= device->numa >= 0 && spec->devices.count > 0;
	bool aligns = spec->numa == NUMA_SINGLE ||
		      (spec->numa != NUMA_NONE &&
		       (spec->exclusive_cpus > 0 || spec->hugepages.count > 0 || has_local_devices));
	unsigned aligned_on = aligns && fewest <= bound ? fewest : 0;
	bool expected = fits && (aligned_on > 0 || !aligns || spec->numa == NUMA_PREFER);
	bool answer = room_fits(node, &node->allocated, spec) &&
		      exclusive_cpus_available(node, &node->allocated, spec) >= spec->exclusive_cpus &&
		      (spec->numa == NUMA_PREFER || alignment_found(node, &node->allocated, spec) > 0);
	if (answer != expected)
		fail_msg("%u CPUs, whole %d, policy %d: brute force says %d (fits %d on %u of %u nodes)",
			 spec->exclusive_cpus, spec->whole_cores, spec->numa, expected, fits, fewest, bound);
	seen.refused += !answer;
	if (!answer)
		return;
	newcomer->task.held = NEW(struct holdings);
	allocate(node, &node->allocated, spec, newcomer->task.held);
	judge_holdings(spec, task_held(&newcomer->task), aligned_on);
	AUTO_CPUSET hwloc_bitmap_t mems = cpuset_of(task_held(&newcomer->task)->mems);
	if (aligned_on > 0)
		judge_nearness(spec, task_held(&newcomer->task), set_of(mems));
	else if (spec->exclusive_cpus > 0)
		judge_unaligned_cpus(spec, task_held(&newcomer->task));
	assert_true(room_has_holdings(node, &node->allocated, spec, task_held(&newcomer->task)));
	newcomer->task.state = TASK_RUNNING;
	allocations_count(&node->allocated, &newcomer->task, &newcomer->profile, +1);
	judge_nothing_is_promised_twice();
	seen.placed++;
	seen.unaligned += aligns && aligned_on == 0;
}

static void vacate(struct resident *resident)
{
	allocations_count(&node->allocated, &resident->task, &resident->profile, -1);
	schema_clear(&task_schema, &resident->task);
	schema_clear(&service_spec_schema, &resident->profile.spec);
}

/* Adds a device that is under no switch, under one, or under one that is beneath another. */
static void add_device(struct node_description *given, uint32_t numa)
{
	struct device *device = ARRAY_ADD(&given->devices);
	*device = (struct device){ xstrdup("nic"), xasprintf("<%zu>", id_next(&seed)),
				   below(8) == 0 ? UNKNOWN_NUMA : (int32_t)numa };
	uint32_t outer = below(2), levels = below(6) == 0 ? 0 : 1 + below(2);
	if (levels > 0)
		ARRAY_PUSH(&device->switches, xasprintf("%u.%u", numa, outer));
	if (levels > 1)
		ARRAY_PUSH(&device->switches, xasprintf("%u.%u.%u", numa, outer, below(2)));
}

/* Takes the machine, and gives it reserved and isolated CPUs, hugepages and devices. */
static void exercise(struct node_description *given, int steps)
{
	ARRAY_EACH(cpu, &given->cpus)
		if (cpu->use == CPU_GENERAL)
			cpu->use = below(25) == 0 ? CPU_RESERVED : cpu->core % 7 == 5 ? CPU_ISOLATED : CPU_GENERAL;
	array_clear(&given->hugepages);
	ARRAY_EACH(numa, &given->numa) {
		*ARRAY_ADD(&given->hugepages) = (struct hugepage_pool){ PAGE, numa->index, below(16) };
		for (uint32_t count = below(5); count > 0; count--)
			add_device(given, numa->index);
	}
	assert_works(node_description_check(given, &err));
	node = tables_add_node(&state, &(struct node){ .id = 1, .name = xstrdup("m"), .description = *given });
	machine = &node->node.description;
	for (int step = 0, crowd = 2 + (int)MIN(machine->numa.count * 3, MOST_TASKS - 2); step < steps; step++) {
		struct resident *resident = &residents[below((uint64_t)crowd)];
		vacate(resident);
		make_spec(&resident->profile.spec);
		try_to_place(resident);
	}
	for (size_t i = 0; i < MOST_TASKS; i++)
		vacate(&residents[i]);
	assert_true(hwloc_bitmap_iszero(node->allocated.exclusive_cpus) &&
		    node->allocated.shares.count + node->allocated.devices.count == 0);
	state_clear(&state);
}

/* Makes a machine with sparse NUMA ids, NUMA nodes without CPUs, and cores of up to four threads with some missing. */
static struct node_description synthetic_machine(void)
{
	struct node_description made = { 0 };
	uint32_t is_hybrid = below(2), sockets = 1 + below(3);
	uint32_t threads = 1u << below(3), is_ragged = below(2), cores = 1 + below(4);
	for (uint32_t nodes = 1 + below(6), numa = below(2); nodes-- > 0; numa += 1 + below(3)) {
		*ARRAY_ADD(&made.numa) = (struct numa_node){ numa, (1 + below(2)) * KIB * MIB };
		made.memory_bytes += made.numa.items[made.numa.count - 1].memory_bytes;
		uint32_t socket = below(sockets);
		for (uint32_t core = 0, cache = 0, count = made.cpus.count > 0 && below(8) == 0 ? 0 : cores;
		     core < count; core++) {
			uint32_t first = (uint32_t)made.cpus.count;
			int kind = is_hybrid && below(2) ? CORE_EFFICIENCY : CORE_PERFORMANCE;
			cache = core % 2 == 0 ? first : cache;
			for (uint32_t left = is_ragged ? 1 + below(threads) : threads, index = first; left-- > 0;
			     index++)
				*ARRAY_ADD(&made.cpus) = (struct cpu){ .index = index,
								       .core = first,
								       .cache = cache,
								       .numa = numa,
								       .socket = socket,
								       .kind = kind };
		}
	}
	if (below(3) > 0)
		ARRAY_EACH(from, &made.numa)
			ARRAY_EACH(to, &made.numa)
				ARRAY_PUSH(&from->distances, from == to ? 10 : 12 + 10 * below(2));
	return made;
}

static void on_synthetic_machines_it_agrees_with_brute_force(void **unused)
{
	const char *more = getenv("PADDOCK_MACHINES");
	for (uint64_t number = 1; number <= (more ? strtoull(more, NULL, 10) : 150); number++) {
		seed = number;
		struct node_description made = synthetic_machine();
		exercise(&made, 40);
	}
	assert_true(seen.placed > 1000 && seen.refused > 1000 && seen.spanning > 50 && seen.unaligned > 20 &&
		    seen.rounded_up > 20);
	assert_true(seen.had_farther > 50 && seen.by_kinds[1] > 50 && seen.by_kinds[2] > 50 && seen.together > 20 &&
		    seen.apart > 20);
}

static void on_real_machines_it_agrees_with_brute_force(void **unused)
{
	AUTO_FREE char *pattern = xasprintf("%s/data/topologies/*.xml", text_or(getenv("PADDOCK_SHARED"), "../shared"));
	glob_t files = { 0 };
	if (glob(pattern, 0, NULL, &files) != 0) {
		print_message("skipped: there are no hwloc files at %s\n", pattern);
		free(pattern); /* skip() jumps past the cleanup */
		skip();
	}
	for (size_t i = 0; i < files.gl_pathc; i++) {
		struct node_description read = { 0 };
		seed = i;
		assert_works(topology_of_file(files.gl_pathv[i], &(struct offer){ 0 }, &read, &err));
		if (read.memory_bytes == 0)
			topology_set_memory(&read, 64 * KIB * MIB);
		unsigned before = seen.placed;
		exercise(&read, 120);
		assert_true(seen.placed > before + 10);
	}
	globfree(&files);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(on_synthetic_machines_it_agrees_with_brute_force),
		cmocka_unit_test(on_real_machines_it_agrees_with_brute_force),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
