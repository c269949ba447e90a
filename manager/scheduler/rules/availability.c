/* Refuses nodes that are drained, and paused ones unless the task tolerates that. */
#include "manager/scheduler/rule.h"
#include "proto/placement/suitability.h"

static void *prepare(struct batch *batch)
{
	return batch;
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	const struct batch *batch = self;
	return availability_allows(batch->profile, candidate->node);
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	size_t paused = 0;
	ARRAY_EACH(candidate, refused)
		paused += (*candidate)->node->availability == AVAILABILITY_PAUSE;
	buffer_add_text(out, paused == 0 ? "drained" : paused == refused->count ? "paused" : "paused or drained");
}

const struct rule availability_rule = {
	.name = "availability", .prepare = prepare, .filter = filter, .explain = explain
};
