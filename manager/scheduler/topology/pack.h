/* Picks which of a node's free CPUs a task gets. */
#pragma once

#include "store/state/layout.h"

/* A core with threads that the task could have. */
struct free_core {
	const struct layout_cpu *cpus; /* its first thread in the layout */
	uint16_t free;
	uint16_t taken;
};
/* The cores are in the layout's order. */
typedef ARRAY(struct free_core) free_core_array;

/* The cost of a choice of CPUs. Less is better, and each member matters more than the next. */
struct packing {
	uint32_t numa_nodes;
	uint32_t caches;
	uint32_t surplus; /* threads beyond the request, to make up a whole core */
	uint32_t cores;
	uint32_t broken_cores; /* cores that were wholly free, and are left partly free */
	uint32_t leftover;     /* free CPUs where it is placed; the tightest fit keeps the large holes */
};

int packing_compare(const struct packing *a, const struct packing *b);
/* Sets each core's `taken` so that they add up to `needed`. At least that many threads must be free. */
struct packing pack_cpus(free_core_array *cores, uint32_t needed, bool whole_cores);
/*
 * Picks whole cores, wherever they lie, that cover `needed` with the fewest threads. `most_by_position`, if not NULL,
 * limits the threads on each NUMA node. Returns the number of threads, or UINT32_MAX if there is no such choice.
 */
uint32_t pack_fewest_threads(free_core_array *cores, uint32_t needed, const uint32_t *most_by_position);
