#include "manager/scheduler/rule.h"

static void *prepare(struct batch *batch)
{
	return batch->profile->constraints.count > 0 ? (void *)&batch->profile->constraints : NULL;
}

static bool filter(const void *self, const struct site *site)
{
	return !constraints_unmet(self, site->node);
}

static void explain(const void *self, const site_array *refused, struct buffer *out)
{
	const constraint_array *constraints = self;
	AUTO_BUFFER struct buffer unmet = { 0 };
	ARRAY_EACH(constraint, constraints) {
		bool blamed = false;
		ARRAY_EACH(site, refused)
			blamed = blamed || constraints_unmet(constraints, (*site)->node) == constraint;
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
