/* The allocator picks the CPUs, NUMA nodes and devices that a task gets on one node. */
#pragma once

#include "manager/scheduler/topology/inventory.h"

/* Counts the exclusive CPUs that the task could get. The result is less than it needs if it does not fit. */
uint32_t exclusive_cpus_available(const struct node_info *node, const struct allocations *allocated,
				  const struct service_spec *spec);
/*
 * Returns the most NUMA nodes that count as aligned for the task: one under `single`, and otherwise as many as it would
 * need on the empty machine. Returns 0 if even that has no room.
 */
unsigned alignment_bound(const struct node_info *node, const struct service_spec *spec);
/* Returns how many NUMA nodes an aligned place for the task would span, or 0 if there is no such place. */
unsigned alignment_found(const struct node_info *node, const struct allocations *allocated,
			 const struct service_spec *spec);
/* Whether the node would have room with no other task on it. */
bool could_ever_fit(const struct node_info *node, const struct service_spec *spec);
/* Picks all of the task's holdings except its named generic resources. The task must fit. */
void allocate(const struct node_info *node, const struct allocations *allocated, const struct service_spec *spec,
	      struct holdings *ret);
