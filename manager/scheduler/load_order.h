/*
 * Keeps each group's nodes as a heap, with the emptiest on top or, for tasks that pack, the fullest. So a search for
 * the best node visits only those whose load lets them beat the best so far. A round's batches share the heaps.
 */
#pragma once

#include "manager/scheduler/equivalence.h"
#include "manager/scheduler/groups.h"

/* Returns the order, brought up to date with the round's bookings. `packing` is the spec if it packs, or else NULL. */
const struct load_order *load_order_of(struct round *round, struct grouping *grouping,
				       const struct service_spec *packing);
void load_orders_clear(struct load_order **orders);

/* Returns false to end the search. */
typedef bool node_visitor(void *data, struct candidate_node *candidate);
/* Visits each node of the group that could beat `*best`, which the visitor may improve. */
void load_order_search(const struct load_order *order, size_t group, const struct ranked *best, node_visitor *visit,
		       void *data);
