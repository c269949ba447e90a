/* Refuses nodes of another operating system or architecture than the task's `platform`. */
#include "manager/scheduler/rule.h"
#include "proto/placement/suitability.h"

static void *prepare(struct batch *batch)
{
	return batch->spec->placement.platform ? batch : NULL;
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	const struct batch *batch = self;
	return platform_fits(batch->profile, candidate->node);
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	const struct batch *batch = self;
	const struct node_description *machine = &refused->items[0]->node->description;
	buffer_printf(out, "needs the platform %s, not %s/%s", batch->spec->placement.platform, machine->os,
		      machine->arch);
}

const struct rule platform_rule = { .name = "platform", .prepare = prepare, .filter = filter, .explain = explain };
