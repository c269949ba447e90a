/* Refuses nodes that already have `max_replicas_per_node` tasks of the service. */
#include "manager/scheduler/rule.h"

static void *prepare(struct batch *batch)
{
	return batch->spec->placement.max_replicas_per_node > 0 ? batch : NULL;
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	const struct batch *batch = self;
	return allocations_active_of(candidate->allocated, batch->profile->service) +
		       allocations_outgoing_of(candidate->allocated, batch->profile->service) <
	       batch->spec->placement.max_replicas_per_node;
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	const struct batch *batch = self;
	buffer_printf(out, "at max_replicas_per_node (%u)", batch->spec->placement.max_replicas_per_node);
}

const struct rule max_replicas_rule = {
	.name = "max-replicas", .prepare = prepare, .filter = filter, .explain = explain
};
