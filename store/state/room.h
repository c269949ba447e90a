/* What a node has left, given a usage: its own, or the scheduler's copy. The rules and the binding check share these.
 */
#pragma once

#include "store/state/state.h"

uint64_t room_memory(const struct node_info *node, const struct allocations *allocated);

/* The part of that pool that is not reserved. */
uint64_t room_nano_cpus(const struct node_info *node, const struct allocations *allocated);
/* How many CPUs of a pool can go: the shared pool is never emptied under its tasks, or squeezed below their
 * reservations. */
uint32_t room_exclusive_cpus(const struct node_info *node, const struct allocations *allocated, enum cpu_use pool);
/* The same bound on one NUMA node's `pool_count` shared CPUs, for the tasks that are confined to them. */
uint32_t room_spare_cpus_on(const struct allocations *allocated, uint32_t numa, uint32_t pool_count);
/* What is left of the memory or hugepages that `of` names. */
uint64_t room_share(const struct node_info *node, const struct allocations *allocated, struct numa_share of);
uint32_t room_devices(const struct node_info *node, const struct allocations *allocated, const char *resource);
uint32_t room_resource(const struct node_info *node, const struct allocations *allocated, const char *kind);

/* The first of which the machine as a whole has too little, or NULL. */
const struct resource_count *room_lacks_resource(const struct node_info *node, const struct allocations *allocated,
						 const struct service_spec *spec);
const struct resource_count *room_lacks_devices(const struct node_info *node, const struct allocations *allocated,
						const struct service_spec *spec);
const struct hugepage_count *room_lacks_hugepages(const struct node_info *node, const struct allocations *allocated,
						  const struct service_spec *spec);
bool room_has_shared_cpus(const struct node_info *node, const struct allocations *allocated,
			  const struct service_spec *spec);
/* All of the above, and host ports. */
bool room_fits(const struct node_info *node, const struct allocations *allocated, const struct service_spec *spec);
/* Whether the node offers these very things, and nobody holds them. */
bool room_has_holdings(const struct node_info *node, const struct allocations *allocated,
		       const struct service_spec *spec, const struct holdings *holdings);
/* Its tasks hold more than it offers, as when it came back smaller. */
bool room_is_overcommitted(const struct node_info *node);
