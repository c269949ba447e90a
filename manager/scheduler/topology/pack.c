#include "manager/scheduler/topology/pack.h"

enum level { LEVEL_NUMA, LEVEL_CACHE, LEVEL_CORE };

/* A run of cores that share a NUMA node or a cache, or one core. */
struct group {
	struct free_core *first, *end;
	uint32_t free;
};

struct packer {
	bool whole_cores;
	bool commits;
	struct group *scratch[LEVEL_CORE + 1];
};

int packing_compare(const struct packing *a, const struct packing *b)
{
	const uint32_t left[] = { a->numa_nodes, a->caches, a->surplus, a->cores, a->broken_cores, a->leftover },
		       right[] = { b->numa_nodes, b->caches, b->surplus, b->cores, b->broken_cores, b->leftover };
	size_t at = 0;
	while (at + 1 < COUNT_OF(left) && left[at] == right[at])
		at++;
	return COMPARE(left[at], right[at]);
}

static bool are_together(const struct free_core *a, const struct free_core *b, enum level level)
{
	return level == LEVEL_NUMA ? a->cpus->numa == b->cpus->numa
				   : level == LEVEL_CACHE && a->cpus->cache == b->cpus->cache;
}

static int compare_largest_first(const void *left, const void *right)
{
	const struct group *a = left, *b = right;
	return a->free != b->free ? COMPARE(b->free, a->free) : COMPARE(a->first, b->first);
}

static size_t split(struct group whole, enum level level, struct group *parts)
{
	size_t count = 0;
	for (struct free_core *core = whole.first; core < whole.end; core++) {
		if (count == 0 || !are_together(core, parts[count - 1].first, level))
			parts[count++] = (struct group){ core };
		parts[count - 1].end = core + 1;
		parts[count - 1].free += core->free;
	}
	for (size_t i = 1; i < count; i++) {
		if (parts[i].free > parts[i - 1].free) {
			qsort(parts, count, sizeof(*parts), compare_largest_first);
			break;
		}
	}
	return count;
}

static void take_among(struct packer *packer, struct group whole, enum level level, uint32_t needed,
		       struct packing *cost);

static void take_from(struct packer *packer, struct group group, enum level level, uint32_t needed,
		      struct packing *cost)
{
	if (level != LEVEL_CORE) {
		++*(level == LEVEL_NUMA ? &cost->numa_nodes : &cost->caches);
		take_among(packer, group, level + 1, needed, cost);
		return;
	}
	struct free_core *core = group.first;
	uint32_t taken = packer->whole_cores ? core->free : needed;
	cost->cores++;
	cost->surplus += taken - needed;
	cost->broken_cores += core->free == core->cpus->threads && taken < core->free;
	if (packer->commits)
		core->taken = (uint16_t)taken;
}

/* Takes the largest parts whole, so as to use the fewest, and then the best single part that holds the rest. */
static void take_among(struct packer *packer, struct group whole, enum level level, uint32_t needed,
		       struct packing *cost)
{
	struct group *part = packer->scratch[level], *end = part + split(whole, level, part), *best = NULL;
	for (; needed > part->free; part++) {
		take_from(packer, *part, level, part->free, cost);
		needed -= part->free;
	}
	bool commits = packer->commits;
	struct packing best_cost = { 0 };
	packer->commits = false;
	for (bool is_alone = part + 1 == end || part[1].free < needed; part < end && part->free >= needed; part++) {
		struct packing trial = { .leftover = part->free };
		if (!is_alone)
			take_from(packer, *part, level, needed, &trial);
		if (!best || packing_compare(&trial, &best_cost) < 0) {
			best = part;
			best_cost = trial;
		}
	}
	packer->commits = commits;
	assert(best);
	take_from(packer, *best, level, needed, cost);
}

struct packing pack_cpus(free_core_array *cores, uint32_t needed, bool whole_cores)
{
	AUTO_FREE struct group *scratch = xcalloc(3 * cores->count, sizeof(*scratch));
	struct packer packer = { whole_cores, true, { scratch, scratch + cores->count, scratch + 2 * cores->count } };
	struct packing cost = { 0 };
	ARRAY_EACH(core, cores) {
		cost.leftover += core->free;
		core->taken = 0;
	}
	assert(needed > 0 && cost.leftover >= needed);
	take_among(&packer, (struct group){ cores->items, cores->items + cores->count }, LEVEL_NUMA, needed, &cost);
	return cost;
}

/* One way to reach a sum of threads: an earlier way plus one core. */
struct way {
	struct free_core *core;
	size_t before;
	uint32_t on_its_node;
};

/*
 * This solves a subset-sum problem. Of the ways to one sum, it keeps the one that leaves most room on the current NUMA
 * node.
 */
uint32_t pack_fewest_threads(free_core_array *cores, uint32_t needed, const uint32_t *most_by_position)
{
	uint32_t end = needed, sum = needed;
	ARRAY_EACH(core, cores) {
		end = MAX(end, needed + core->free);
		core->taken = 0;
	}
	AUTO_FREE size_t *best = xcalloc(end, sizeof(*best));
	AUTO_ARRAY ARRAY(struct way) ways = { 0 };
	ARRAY_ADD(&ways);
	ARRAY_EACH(core, cores) {
		for (uint32_t before = needed; before-- > 0;) {
			const struct way *from = &ways.items[best[before]],
					 *rival = &ways.items[best[before + core->free]];
			bool is_same_node = from->core && from->core->cpus->numa == core->cpus->numa;
			struct way way = { core, best[before], core->free + (is_same_node ? from->on_its_node : 0) };
			bool is_better = !rival->core || (rival->core->cpus->numa == core->cpus->numa &&
							  way.on_its_node < rival->on_its_node);
			if ((before == 0 || from->core) && is_better &&
			    (!most_by_position || way.on_its_node <= most_by_position[core->cpus->position])) {
				best[before + core->free] = ways.count;
				ARRAY_PUSH(&ways, way);
			}
		}
	}
	while (sum < end && best[sum] == 0)
		sum++;
	for (size_t at = sum < end ? best[sum] : 0; at != 0; at = ways.items[at].before)
		ways.items[at].core->taken = ways.items[at].core->free;
	return sum < end ? sum : UINT32_MAX;
}
