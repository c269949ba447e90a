/* The fewest NUMA nodes that together meet several needs. */
#pragma once

#include "proto/model/service.h"

/* A memory, two measures of CPUs, and the hugepages and devices. */
#define MOST_NEEDS (3 + MOST_PAGE_SIZES + MOST_DEVICE_RESOURCES)

/* A set of NUMA nodes has a bit for each slot. */
typedef uint64_t numa_set;
#define NUMA_BIT(position) (UINT64_C(1) << (position))

struct cover {
	unsigned numa_count, needs;
	uint64_t need[MOST_NEEDS];
	uint64_t supply[MOST_NEEDS][MOST_NUMA_NODES];
};

unsigned numa_set_count(numa_set set);
bool cover_holds(const struct cover *cover, numa_set set);
/* What the `count` best nodes for one need have of it. */
uint64_t cover_best_supply(const struct cover *cover, unsigned need, unsigned count);
/*
 * A smallest set of at most `most` nodes, or 0. The problem is NP-hard, so the search is bounded; at the bound it
 * answers with the best that it has found.
 */
numa_set cover_find(const struct cover *cover, unsigned most);
