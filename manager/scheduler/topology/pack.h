/* Which of a node's free CPUs a task gets. */
#pragma once

#include "store/state/layout.h"

/* A core with threads that the task could have. */
struct free_core {
	const struct layout_cpu *cpus; /* its first in the layout */
	uint16_t free;
	uint16_t taken;
};
/* In the layout's order. */
typedef ARRAY(struct free_core) free_core_array;

/* Less is better, and each matters more than the next. */
struct packing {
	uint32_t numa_nodes;
	uint32_t caches;
	uint32_t surplus; /* threads beyond the request, to make up a whole core */
	uint32_t cores;
	uint32_t broken_cores; /* that were wholly free, and are left partly so */
	uint32_t leftover;     /* the tightest fit leaves the large holes */
};

int packing_compare(const struct packing *a, const struct packing *b);
/* Sets every core's `taken`, so that they come to `needed`, of which there must be as many free. */
struct packing pack_cpus(free_core_array *cores, uint32_t needed, bool whole_cores);
/*
 * Whole cores that come to as few threads as can be, wherever they lie, and to at most `most_by_slot`, if given, on
 * each NUMA node. Returns how many threads that is, or UINT32_MAX if there are none such.
 */
uint32_t pack_fewest_threads(free_core_array *cores, uint32_t needed, const uint32_t *most_by_position);
