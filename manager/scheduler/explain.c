#include "manager/scheduler/explain.h"

#include "manager/scheduler/preempt.h"
#include "manager/scheduler/topology/allocate.h"
#include "proto/base/text.h"

static bool is_candidate(const struct site *site, uint64_t only)
{
	return only == 0 || site->id == only;
}

static char *reason_of(const struct prepared *prepared, const site_array *refused)
{
	struct buffer reason = { 0 };
	prepared->rule->explain(prepared->self, refused, &reason);
	return text_shorten(buffer_take_text(&reason), LONGEST_TASK_MESSAGE);
}

char *explain_refusal(struct placer *placer, struct site *site)
{
	const struct prepared *blamed = placer_refusal(placer, site);
	return blamed ? reason_of(blamed, &(site_array){ &site, 1 }) : xstrdup("nothing is against it");
}

static void tally_refusals(struct placer *placer, uint64_t only, struct explanation *ret)
{
	struct round *round = placer->batch.round;
	AUTO_FREE site_array *by_rule = xcalloc(placer->rules.count, sizeof(*by_rule));
	struct site *first = only != 0 ? round_site(round, only) : round->sites.items;
	for (size_t i = 0; first && i < (only != 0 ? 1 : round->sites.count); i++) {
		const struct prepared *blamed = placer_refusal(placer, first + i);
		if (blamed)
			ARRAY_PUSH(&by_rule[blamed - placer->rules.items], first + i);
	}
	for (size_t i = 0; i < placer->rules.count; i++) {
		const struct prepared *prepared = &placer->rules.items[i];
		if (by_rule[i].count > 0)
			*ARRAY_ADD(&ret->refused) =
				(struct rule_tally){ xstrdup(prepared->rule->name), (uint32_t)by_rule[i].count,
						     reason_of(prepared, &by_rule[i]) };
		array_clear(&by_rule[i]);
	}
}

bool explain_is_beyond_every_node(const struct state *state, const struct service_spec *spec)
{
	if (state->nodes == NULL || !(spec_wants_alignment(spec) || spec->exclusive_cpus > 0 ||
				      spec->hugepages.count + spec->devices.count > 0))
		return false;

	TABLE_EACH(node, state->nodes)
		if (could_ever_fit(node, spec))
			return false;
	return true;
}

const char *explain_heading(enum task_reason reason)
{
	static const char *const headings[] = {
		[REASON_NONE] = "no node fits",
		[REASON_NEVER_FITS] = "no node could ever fit it",
		[REASON_STOPPED_FIRST] = "stopped first, as its successor was blocked",
	};
	return headings[reason];
}

const char *explain_details(enum task_reason reason, const char *message)
{
	const char *rest = text_after(message, explain_heading(reason));
	return rest ? rest + strspn(rest, ": ") : message;
}

char *explain_briefly(struct placer *placer, uint64_t only, enum task_reason *ret_reason)
{
	SCOPED(explanation, explanation);
	tally_refusals(placer, only, &explanation);
	AUTO_BUFFER struct buffer reasons = { 0 };
	ARRAY_EACH(tally, &explanation.refused) {
		buffer_separate(&reasons, "; ");
		buffer_printf(&reasons, "%u node%s: %s", tally->nodes, plural(tally->nodes), tally->reason);
	}
	bool never_fits = explain_is_beyond_every_node(placer->batch.round->state, placer->batch.spec);
	*ret_reason = never_fits ? REASON_NEVER_FITS : REASON_NONE;
	return text_shorten(xasprintf("%s: %s", explain_heading(*ret_reason),
				      text_or(buffer_text(&reasons), "the cluster has no nodes")),
			    LONGEST_TASK_MESSAGE);
}

struct miss {
	struct site *site;
	double distance; /* each failed rule counts 1, or less where it says by how much */
};

static int compare_misses(const void *left, const void *right)
{
	const struct miss *a = left, *b = right;
	return a->distance != b->distance ? COMPARE(a->distance, b->distance) : COMPARE(a->site->index, b->site->index);
}

static bool fails(const struct prepared *prepared, const struct site *site)
{
	return prepared->rule->filter && !prepared->rule->filter(prepared->self, site);
}

static void list_misses(const struct placer *placer, uint64_t only, size_t most, struct explanation *ret)
{
	AUTO_ARRAY ARRAY(struct miss) misses = { 0 };
	ARRAY_EACH(site, &placer->batch.round->sites) {
		struct miss miss = { site };
		ARRAY_EACH(prepared, &placer->rules)
			if (is_candidate(site, only) && fails(prepared, site))
				miss.distance += prepared->rule->shortfall
							 ? (1 + prepared->rule->shortfall(prepared->self, site)) / 2
							 : 1;
		if (miss.distance > 0)
			ARRAY_PUSH(&misses, miss);
	}
	ARRAY_SORT(&misses, compare_misses);
	misses.count = MIN(misses.count, most);
	ARRAY_EACH(miss, &misses) {
		struct refusal *refusal = ARRAY_ADD(&ret->misses);
		refusal->node = xstrdup(miss->site->node->name);
		ARRAY_EACH(prepared, &placer->rules)
			if (fails(prepared, miss->site))
				ARRAY_PUSH(&refusal->reasons, reason_of(prepared, &(site_array){ &miss->site, 1 }));
	}
}

static int compare_ranked(const void *a, const void *b, void *placer)
{
	return placer_compare(placer, a, b);
}

static void add_remarks(const struct placer *placer, const struct site *site, string_array *notes)
{
	ARRAY_EACH(prepared, &placer->rules) {
		AUTO_BUFFER struct buffer remark = { 0 };
		if (prepared->rule->remark)
			prepared->rule->remark(prepared->self, site, &remark);
		if (remark.size > 0)
			ARRAY_PUSH(notes, buffer_take_text(&remark));
	}
}

static void list_candidates(struct placer *placer, uint64_t only, size_t most, struct explanation *ret)
{
	AUTO_ARRAY ranked_array ranking = { 0 };
	placer_score_all(placer, &ranking);
	if (ranking.count > 1)
		qsort_r(ranking.items, ranking.count, sizeof(struct ranked), compare_ranked, placer);
	AUTO_ARRAY site_array feasible = { 0 };
	AUTO_ARRAY id_array listed = { 0 }; /* positions in `feasible` */
	ARRAY_EACH(ranked, &ranking) {
		if (is_candidate(ranked->site, only) && ret->feasible++ < most) {
			*ARRAY_ADD(&ret->candidates) = (struct candidate){ .node = xstrdup(ranked->site->node->name),
									   .recent_failures = ranked->failures,
									   .score = (uint32_t)ranked->score,
									   .service_tasks = ranked->service_tasks,
									   .tasks = ranked->tasks };
			add_remarks(placer, ranked->site, &ret->candidates.items[listed.count].notes);
			ARRAY_PUSH(&listed, feasible.count);
		}
		ARRAY_PUSH(&feasible, ranked->site);
	}
	AUTO_FREE int64_t *scores = xcalloc(feasible.count, sizeof(*scores));
	ARRAY_EACH(prepared, &placer->rules) {
		const struct rule *rule = prepared->rule;
		if (rule->score)
			rule->score(prepared->self, &feasible, scores);
		for (size_t i = 0; rule->score && i < listed.count; i++)
			*ARRAY_ADD(&ret->candidates.items[i].scores) =
				(struct named_score){ xstrdup(rule->name), (uint32_t)scores[listed.items[i]],
						      rule->weight };
	}
}

static void list_victims(struct placer *placer, uint64_t only, struct explanation *ret)
{
	struct site *site = only != 0 ? round_site(placer->batch.round, only) : NULL;
	struct preemption preemption = only == 0 || site ? preempt_search(placer, site) : (struct preemption){ 0 };
	ret->preempts_on = preemption.site ? xstrdup(preemption.site->node->name) : NULL;
	ARRAY_EACH(victim, &preemption.victims)
		ARRAY_PUSH(&ret->victims, task_name(*victim));
	array_clear(&preemption.victims);
}

void explain_placement(const struct state *state, const struct profile *profile, uint64_t only, uint64_t wall_ms,
		       size_t most, struct explanation *ret)
{
	AUTO(round_end) struct round round = round_begin(state, wall_ms);
	AUTO(placer_close) struct placer placer;
	placer_open(&placer, &round, profile);
	ret->nodes = only != 0 ? 1 : (uint32_t)round.sites.count;
	tally_refusals(&placer, only, ret);
	list_misses(&placer, only, most, ret);
	list_candidates(&placer, only, most, ret);
	const struct site *chosen = ret->feasible == 0 ? NULL
				    : only != 0        ? round_site(&round, only)
						       : placer_choose(&placer);
	ret->chosen = chosen ? xstrdup(chosen->node->name) : NULL;
	if (!chosen)
		list_victims(&placer, only, ret);
}
