/* A task goes only to an agent that understands all of its spec, since an older one would ignore the new settings. */
#include "manager/scheduler/rule.h"
#include "proto/placement/suitability.h"

static void *prepare(struct batch *batch)
{
	return batch->profile->agent_need.version > CLUSTER_1_0 ? batch : NULL;
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	const struct batch *batch = self;
	return agent_understands(batch->profile, candidate->node);
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	const struct batch *batch = self;
	const struct node *node = refused->items[0]->node;
	version_need_write(batch->profile->agent_need, out);
	if (refused->count == 1)
		buffer_printf(out, ", and the agent on %s is older (%s)", node->name, agent_release(node));
	else
		buffer_printf(out, ", and their agents are older (%s on %s)", agent_release(node), node->name);
}

const struct rule agent_version_rule = {
	.name = "agent-version", .prepare = prepare, .filter = filter, .explain = explain
};
