/* The CPUs, NUMA nodes and devices that a task gets on one node. */
#pragma once

#include "manager/scheduler/topology/inventory.h"

/* How many exclusive CPUs of the kind that the task wants are there to be had; fewer than it needs if it does not fit.
 */
uint32_t exclusive_cpus_available(const struct node_info *node, const struct allocations *allocated,
				  const struct service_spec *spec);
/* The most NUMA nodes that count as aligned for the task: one, or what the empty machine would need. 0 if it never
 * could. */
unsigned alignment_bound(const struct node_info *node, const struct service_spec *spec);
/* On how many NUMA nodes the task would lie, aligned; 0 if there is no such place. */
unsigned alignment_found(const struct node_info *node, const struct allocations *allocated,
			 const struct service_spec *spec);
/* Whether the node would have room with no other task on it. */
bool could_ever_fit(const struct node_info *node, const struct service_spec *spec);
/* The task must fit. Fills in all but the named resources. */
void allocate(const struct node_info *node, const struct allocations *allocated, const struct service_spec *spec,
	      struct holdings *ret);
