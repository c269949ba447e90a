#include "manager/scheduler/shortlist.h"

#include "manager/scheduler/load_order.h"

/* Grouping or ordering the nodes costs about one check for this many. */
enum { NODES_ORDERED_A_CHECK = 4 };

struct search {
	struct placer *placer;
	bool are_alike; /* a rule that reads other nodes' tasks gives one answer for a whole group */
	struct ranked best;
};

static bool visit(void *data, struct candidate_node *candidate)
{
	struct search *search = data;
	struct placer *placer = search->placer;
	placer->checks++;
	if (candidate->singled_out_in == placer->batch.round->shortlists)
		return true;
	struct ranked ranked = placer_rank_at_best(placer, candidate);
	if (!ranked_beats(&ranked, &search->best))
		return true;
	if (!placer_passes(placer, candidate, true))
		return !search->are_alike;
	if (!placer_passes(placer, candidate, false))
		return true;
	placer_add_penalties(placer, &ranked);
	if (ranked_beats(&ranked, &search->best))
		search->best = ranked;
	return true;
}

static void add_finalist(struct placer *placer, struct ranked ranked)
{
	if (!ranked.candidate)
		return;
	ranked.candidate->class_size = 1;
	ARRAY_PUSH(&placer->finalists, ranked);
}

static void add_singled_out(struct placer *placer, const candidate_array *singled_out)
{
	uint64_t number = ++placer->batch.round->shortlists;
	ARRAY_EACH(candidate, singled_out) {
		if ((*candidate)->singled_out_in != number && !placer_refusal(placer, *candidate))
			add_finalist(placer, placer_rank(placer, *candidate));
		(*candidate)->singled_out_in = number;
	}
}

static void add_best_of_groups(struct placer *placer, const struct split *split)
{
	const struct load_order *order =
		load_order_of(placer->batch.round, split->grouping, placer->packs ? placer->batch.spec : NULL);
	struct search search = { placer, !split->is_incomplete };
	for (size_t group = 0; group < split->grouping->groups.count; group++) {
		load_order_search(order, group, &search.best, visit, &search);
		/* Where load alone decides, one group's best is the mark for the next to beat. */
		if (placer->ranks_by_load)
			continue;
		add_finalist(placer, search.best);
		search.best = (struct ranked){ 0 };
	}
	add_finalist(placer, search.best);
	placer->checks += split->grouping->groups.count / NODES_ORDERED_A_CHECK;
}

bool shortlist_make(struct placer *placer)
{
	struct round *round = placer->batch.round;
	size_t ordered = round->nodes_grouped + round->nodes_reordered, checks = placer->checks;
	struct split split = { round, grouping_if_shared(round, placer->batch.profile) };
	if (!split.grouping)
		return false;
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->split)
			prepared->rule->split(prepared->self, &split);
	bool is_made = placer->ranks_by_load || !split.is_incomplete;
	if (is_made) {
		placer->finalists.count = 0;
		add_singled_out(placer, &split.singled_out);
		add_best_of_groups(placer, &split);
	}
	array_clear(&split.singled_out);
	placer->shortlist_checks += placer->checks - checks;
	placer->checks += (round->nodes_grouped + round->nodes_reordered - ordered) / NODES_ORDERED_A_CHECK;
	return is_made;
}
