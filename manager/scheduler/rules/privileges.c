/* Keeps a container that lifts its confinement off nodes whose agent does not allow that. */
#include "proto/model/privileges.h"

#include "manager/scheduler/rule.h"
#include "proto/placement/suitability.h"

static void *prepare(struct batch *batch)
{
	return container_privilege(batch->spec->container) ? batch : NULL;
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	return privileges_fit(((const struct batch *)self)->profile, candidate->node);
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	buffer_printf(out, "`%s` needs an agent with --allow-privileged",
		      container_privilege(((const struct batch *)self)->spec->container));
}

const struct rule privileges_rule = { .name = "privileges", .prepare = prepare, .filter = filter, .explain = explain };
