/* Filters nodes by `nodeSelector` and required node affinity, and scores them by preferred node affinity. */
#include "manager/scheduler/rule.h"
#include "proto/base/text.h"
#include "proto/placement/suitability.h"

static void *prepare(struct batch *batch)
{
	const struct pod_rules *rules = &batch->spec->placement.rules;
	return rules->node_selector.count > 0 || rules->affinity.node.required ? batch : NULL;
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	const struct batch *batch = self;
	return !node_selector_unmet(batch->profile, candidate->node) &&
	       node_affinity_holds(batch->profile, candidate->node);
}

static void write_requirements(const requirement_array *requirements, struct buffer *out)
{
	ARRAY_EACH(requirement, requirements) {
		buffer_separate(out, ",");
		requirement_write(requirement, out);
	}
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	const struct batch *batch = self;
	const struct label *unmet = NULL;
	bool blames_affinity = false;
	ARRAY_EACH(candidate, refused) {
		const struct label *lacking = node_selector_unmet(batch->profile, (*candidate)->node);
		unmet = unmet ? unmet : lacking;
		blames_affinity |= !lacking;
	}
	if (unmet)
		buffer_printf(out, "nodeSelector %s=%s%s", unmet->key, unmet->value, blames_affinity ? " or " : "");
	const struct node_selector *required = batch->spec->placement.rules.affinity.node.required;
	for (size_t i = 0; blames_affinity && i < required->terms.count; i++) {
		AUTO_BUFFER struct buffer term = { 0 };
		write_requirements(&required->terms.items[i].match_expressions, &term);
		write_requirements(&required->terms.items[i].match_fields, &term);
		buffer_printf(out, "%s(%s)", i == 0 ? "node affinity " : " or ",
			      text_or(buffer_text(&term), "an empty term"));
	}
	buffer_add_text(out, " not met");
}

const struct rule node_affinity_rule = {
	.name = "node-affinity", .prepare = prepare, .filter = filter, .explain = explain
};

static void *prepare_score(struct batch *batch)
{
	const struct node_affinity *affinity = &batch->spec->placement.rules.affinity.node;
	return affinity->preferred.count > 0 ? grouping_for(batch->round, batch->profile) : NULL;
}

static void score(const void *self, const candidate_array *feasible, int64_t *scores)
{
	for (size_t i = 0; i < feasible->count; i++)
		scores[i] = grouping_at(self, feasible->items[i])->traits.preferred_weight;
	scores_normalise(scores, feasible->count, false);
}

static void add_traits(const void *self, const struct candidate_node *candidate, trait_array *traits)
{
	ARRAY_PUSH(traits, grouping_at(self, candidate)->traits.preferred_weight);
}

const struct rule node_affinity_score_rule = {
	.name = "NodeAffinity", .prepare = prepare_score, .score = score, .weight = 2, .add_traits = add_traits
};
