/* What one task needs, beside what each NUMA node of one machine has free of it. */
#pragma once

#include "manager/scheduler/topology/cover.h"
#include "manager/scheduler/topology/pack.h"
#include "store/state/room.h"

enum need_kind { NEED_EXCLUSIVE_CPUS, NEED_A_SHARED_CPU, NEED_NANO_CPUS, NEED_MEMORY, NEED_HUGEPAGES, NEED_DEVICES };

struct need {
	enum need_kind kind;
	uint64_t page_bytes;
	const char *resource;
	uint64_t anywhere; /* of what was asked: devices on no known node, which fit any */
};

struct inventory {
	const struct node_info *node;
	const struct allocations *allocated;
	const struct service_spec *spec;
	hwloc_bitmap_t named_cpus;                                 /* the only ones that will do, or NULL */
	free_core_array cores;                                     /* what is `taken` of them is to stay shared */
	uint32_t free_cpus;                                        /* the rest */
	uint32_t most_cpus, most_by_position[MOST_NUMA_NODES + 1]; /* that the shared pool can spare */
	uint32_t shared_cpus[MOST_NUMA_NODES + 1];
	struct need needs[MOST_NEEDS];
	struct cover cover;
};

/* Fills in all before `needs`. */
void inventory_take_cpus(struct inventory *inventory, const struct node_info *node, const struct allocations *allocated,
			 const struct service_spec *spec);
/* And the rest. */
void inventory_take(struct inventory *inventory, const struct node_info *node, const struct allocations *allocated,
		    const struct service_spec *spec);
void inventory_clear(struct inventory *inventory);
bool inventory_cpu_is_free(const struct inventory *inventory, const struct layout_cpu *cpu);
/* The share that a need is counted as on a NUMA node. Returns false for those that are held by name. */
bool inventory_share(const struct inventory *inventory, unsigned need, unsigned position, struct numa_share *ret);
