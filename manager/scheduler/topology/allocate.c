#include "manager/scheduler/topology/allocate.h"

enum level { LEVEL_NUMA, LEVEL_CACHE, LEVEL_CORE, LEVEL_THREAD };

typedef ARRAY(const struct cpu *) cpu_array;

/* A run of free CPUs that share a NUMA node, a cache or a core. */
struct group {
	const struct cpu **cpus;
	uint32_t count;
};

static uint32_t unit_of(const struct cpu *cpu, enum level level)
{
	const uint32_t units[] = { cpu->numa, cpu->cache, cpu->core, cpu->index };
	return units[level];
}

static int compare_cpus(const void *left, const void *right)
{
	const struct cpu *a = *(const struct cpu *const *)left, *b = *(const struct cpu *const *)right;
	enum level level = LEVEL_NUMA;
	while (level < LEVEL_THREAD && unit_of(a, level) == unit_of(b, level))
		level++;
	return COMPARE(unit_of(a, level), unit_of(b, level));
}

/* The smallest group that holds all that is needed, or else the largest. */
static bool fits_better(const struct group *a, const struct group *b, uint32_t needed)
{
	if ((a->count >= needed) != (b->count >= needed))
		return a->count >= needed;
	return a->count >= needed ? a->count < b->count : a->count > b->count;
}

static void take(struct group from, enum level level, uint32_t needed, hwloc_bitmap_t chosen)
{
	if (level == LEVEL_THREAD) {
		for (uint32_t i = 0; i < needed; i++)
			hwloc_bitmap_set(chosen, from.cpus[i]->index);
		return;
	}
	AUTO_ARRAY ARRAY(struct group) groups = { 0 };
	for (uint32_t i = 0; i < from.count; i++) {
		if (i == 0 || unit_of(from.cpus[i], level) != unit_of(from.cpus[i - 1], level))
			ARRAY_ADD(&groups)->cpus = &from.cpus[i];
		groups.items[groups.count - 1].count++;
	}
	while (needed > 0) {
		struct group *best = groups.items;
		assert(best && groups.count > 0);
		ARRAY_EACH(group, &groups)
			if (fits_better(group, best, needed))
				best = group;
		uint32_t share = MIN(needed, best->count);
		take(*best, level + 1, share, chosen);
		needed -= share;
		ARRAY_REMOVE(&groups, best);
	}
}

hwloc_bitmap_t cpus_allocate(const struct node_description *machine, hwloc_const_bitmap_t available, uint32_t count)
{
	AUTO_ARRAY cpu_array free_cpus = { 0 };
	ARRAY_EACH(cpu, &machine->cpus)
		if (hwloc_bitmap_isset(available, cpu->index))
			ARRAY_PUSH(&free_cpus, cpu);
	ARRAY_SORT(&free_cpus, compare_cpus);
	hwloc_bitmap_t chosen = cpuset_new();
	take((struct group){ free_cpus.items, (uint32_t)free_cpus.count }, LEVEL_NUMA, count, chosen);
	return chosen;
}
