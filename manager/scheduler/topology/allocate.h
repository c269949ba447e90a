/* Which CPUs of a node an exclusive task gets. */
#pragma once

#include "store/state/state.h"

/*
 * Takes `count` of `available`, which must have as many. It packs them into as few NUMA nodes, caches and cores
 * as it can, and at each level picks the tightest fit, so that large holes survive.
 */
hwloc_bitmap_t cpus_allocate(const struct node_description *machine, hwloc_const_bitmap_t available, uint32_t count);
