/* What a node has left, given a usage: its own, or the scheduler's copy. The rules and the binding check share these.
 */
#pragma once

#include "store/state/state.h"

uint64_t room_memory(const struct node_info *node, const struct usage *usage);
/* The shared pool is what is offered and not exclusive. */
uint32_t room_shared_pool(const struct node_info *node, const struct usage *usage);
/* The part of that pool that is not reserved. */
uint64_t room_nano_cpus(const struct node_info *node, const struct usage *usage);
/* Offered, not held, and not kept for sharing. */
hwloc_bitmap_t room_unheld_cpus(const struct node_info *node, const struct usage *usage);
/* How many of those can go without emptying the pool under its tasks, or squeezing their reservations. */
uint32_t room_exclusive_cpus(const struct node_info *node, const struct usage *usage);
uint32_t room_resource(const struct node_info *node, const struct usage *usage, const char *kind);
/* The first generic resource of which there is too little, or NULL. */
const struct resource_count *room_lacks_resource(const struct node_info *node, const struct usage *usage,
						 const struct service_spec *spec);
bool room_has_shared_cpus(const struct node_info *node, const struct usage *usage, const struct service_spec *spec);
/* All of the above, and host ports. */
bool room_fits(const struct node_info *node, const struct usage *usage, const struct service_spec *spec);
/* Whether the node offers these very CPUs and named resources, and nobody holds them. */
bool room_has_holdings(const struct node_info *node, const struct usage *usage, const char *cpus,
		       const label_array *named);
