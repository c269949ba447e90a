/* Refuses nodes with a taint that the task does not tolerate, and scores nodes by their PreferNoSchedule taints. */
#include "manager/scheduler/rule.h"
#include "proto/placement/suitability.h"

static void *prepare(struct batch *batch)
{
	return batch;
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	const struct batch *batch = self;
	return candidate->node->taints.count == 0 || !barring_taint(batch->profile, candidate->node);
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	const struct batch *batch = self;
	const struct taint *first = barring_taint(batch->profile, refused->items[0]->node);
	bool others = false;
	ARRAY_EACH(candidate, refused)
		others |= strcmp(barring_taint(batch->profile, (*candidate)->node)->key, first->key) != 0;
	buffer_add_text(out, "taint ");
	taint_write(first, out);
	buffer_printf(out, "%s is not tolerated", others ? " or another" : "");
}

/*
 * Penalises a taint that is tolerated only for a time. Otherwise a task that the taint evicted would go straight back,
 * since its old node is now the emptiest.
 */
static uint32_t drawback(const void *self, const struct candidate_node *candidate)
{
	const struct batch *batch = self;
	const struct taint *taint;
	bool is_timed = candidate->node->taints.count > 0 &&
			eviction_time(batch->profile, candidate->node, 0, &taint) != UINT64_MAX;
	return is_timed ? DRAWBACK_EVICTED_SOON : 0;
}

static void remark(const void *self, const struct candidate_node *candidate, struct buffer *out)
{
	buffer_add_text(out, drawback(self, candidate) > 0 ? "its taint is tolerated only for a time" : "");
}

const struct rule taints_rule = { .name = "taints",
				  .prepare = prepare,
				  .filter = filter,
				  .explain = explain,
				  .drawback = drawback,
				  .remark = remark };

static uint32_t soft_taints(const struct grouping *grouping, const struct candidate_node *candidate)
{
	return grouping_at(grouping, candidate)->traits.soft_taints;
}

static void *prepare_score(struct batch *batch)
{
	if (!batch->round->has_soft_taints)
		return NULL;
	struct grouping *grouping = grouping_for(batch->round, batch->profile);
	ARRAY_EACH(group, &grouping->groups)
		if (group->traits.soft_taints > 0)
			return grouping;
	return NULL;
}

static void score(const void *self, const candidate_array *feasible, int64_t *scores)
{
	for (size_t i = 0; i < feasible->count; i++)
		scores[i] = soft_taints(self, feasible->items[i]);
	scores_normalise(scores, feasible->count, true);
}

static void add_traits(const void *self, const struct candidate_node *candidate, trait_array *traits)
{
	ARRAY_PUSH(traits, soft_taints(self, candidate));
}

const struct rule taint_score_rule = {
	.name = "TaintToleration", .prepare = prepare_score, .score = score, .weight = 3, .add_traits = add_traits
};
