#include "manager/scheduler/rule.h"

static void *prepare(struct batch *batch)
{
	return batch;
}

static bool filter(const void *self, const struct site *site)
{
	return site->node->state == NODE_READY;
}

static void explain(const void *self, const site_array *refused, struct buffer *out)
{
	buffer_add_text(out, "down");
}

const struct rule readiness_rule = { "state", prepare, filter, explain };
