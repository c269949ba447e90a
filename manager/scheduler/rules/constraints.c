/* Refuses nodes that do not meet Swarm's constraints, such as `node.labels.zone==a`. */
#include "manager/scheduler/rule.h"

static void *prepare(struct batch *batch)
{
	return batch->profile->constraints.count > 0 ? (void *)&batch->profile->constraints : NULL;
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	return !constraints_unmet(self, candidate->node);
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	const constraint_array *constraints = self;
	AUTO_BUFFER struct buffer unmet = { 0 };
	ARRAY_EACH(constraint, constraints) {
		bool blamed = false;
		ARRAY_EACH(candidate, refused)
			blamed = blamed || constraints_unmet(constraints, (*candidate)->node) == constraint;
		if (blamed) {
			buffer_separate(&unmet, " or ");
			buffer_add_text(&unmet, constraint->text);
		}
	}
	buffer_printf(out, "constraint %s not met", buffer_text(&unmet));
}

const struct rule constraints_rule = {
	.name = "constraints", .prepare = prepare, .filter = filter, .explain = explain
};
