/* Refuses nodes that are down, or that have not reported since the cluster was recovered. */
#include "manager/scheduler/rule.h"

static void *prepare(struct batch *batch)
{
	return batch;
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	return candidate->node->state == NODE_READY && !candidate->node->owes_report;
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	size_t down = 0;
	ARRAY_EACH(candidate, refused)
		down += (*candidate)->node->state == NODE_DOWN;
	if (down > 0)
		buffer_add_text(out, "down");
	if (down < refused->count)
		buffer_printf(out, "%syet to report since the recovery", down > 0 ? " or " : "");
}

const struct rule readiness_rule = { .name = "state", .prepare = prepare, .filter = filter, .explain = explain };
