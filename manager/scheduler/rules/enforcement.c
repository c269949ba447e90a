/* A limit is a promise to the task's neighbours, so it goes only where it can be kept. */
#include "manager/scheduler/rule.h"

static void *prepare(struct batch *batch)
{
	const struct service_spec *spec = batch->spec;
	return spec->limits.memory_bytes > 0 || (spec->limits.nano_cpus > 0 && spec->exclusive_cpus == 0) ? batch
													  : NULL;
}

static bool filter(const void *self, const struct site *site)
{
	return site->node->description.enforcement != ENFORCEMENT_AFFINITY;
}

static void explain(const void *self, const site_array *refused, struct buffer *out)
{
	buffer_add_text(out, "CPU and memory limits need an agent with cgroups of its own");
}

const struct rule enforcement_rule = { "enforcement", prepare, filter, explain };
