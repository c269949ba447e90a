/* Keeps tasks that require a core-scheduling cookie off nodes whose kernel cannot give one. */
#include "manager/scheduler/rule.h"

static void *prepare(struct batch *batch)
{
	const struct qos_settings *settings = &batch->round->state->cluster.settings.qos;
	return qos_requires_cookie(settings, batch->spec->qos, batch->spec->core_sched) ? batch : NULL;
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	return candidate->node->description.core_sched != COOKIES_UNSUPPORTED;
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	buffer_add_text(out, "needs a cookie, and the kernel has no core scheduling");
}

const struct rule core_sched_rule = { .name = "core-sched", .prepare = prepare, .filter = filter, .explain = explain };
