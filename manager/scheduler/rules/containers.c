/* Keeps containers off nodes whose agent cannot run them. */
#include "manager/scheduler/rule.h"

static void *prepare(struct batch *batch)
{
	return batch->spec->container ? batch : NULL;
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	return candidate->node->description.runs_containers || candidate->node->description.simulated;
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	buffer_add_text(out, "containers need a root agent with cgroups of its own, runc, skopeo and umoci");
}

const struct rule containers_rule = { .name = "containers", .prepare = prepare, .filter = filter, .explain = explain };
