/* Topology spread, hard and soft, as two rules over the same counts. A task that was told to stop does not count. */
#include <math.h>

#include "manager/scheduler/rule.h"
#include "proto/base/text.h"

struct spread {
	const struct spread_term *term;
	const struct domains *domains;
	bool matches_us, counts_us;
	bool *is_counted; /* for each group of nodes: whether the inclusion policies let them count */
	struct sums active, promised;
	uint32_t eligible; /* how many domains have a node that counts */
	int least;         /* the fewest active tasks in any eligible domain */
	uint32_t at_least; /* how many eligible domains have exactly that many */
};

struct spreads {
	struct batch *batch;
	ARRAY(struct spread) all;
	struct grouping *grouping; /* split by every spread's domains */
};

static int domain_of(const struct spread *spread, const struct candidate_node *candidate)
{
	return spread->domains->of_candidate[candidate->index];
}

static const struct spread *first_missing_label(const struct spreads *self, const struct candidate_node *candidate)
{
	ARRAY_EACH(spread, &self->all)
		if (domain_of(spread, candidate) == NO_DOMAIN)
			return spread;
	return NULL;
}

static bool is_included(const struct spread_term *term, const struct node_traits *traits)
{
	return !(term->honours_taints && traits->is_tainted) && !(term->honours_affinity && !traits->is_selected) &&
	       !(term->skips_paused && !traits->is_available);
}

static bool is_counted(const struct spreads *self, const struct spread *spread, const struct candidate_node *candidate)
{
	return spread->is_counted[self->grouping->group_of[candidate->index]];
}

static void find_least(struct spread *spread)
{
	/* Only eligible domains are added to, so the others of those are empty. */
	spread->at_least = spread->eligible - (uint32_t)spread->active.touched.count;
	spread->least = spread->at_least > 0 || spread->eligible < spread->term->min_domains ? 0 : INT32_MAX;
	ARRAY_EACH(candidate, &spread->active.touched) {
		int active = (int)sums_at(&spread->active, *candidate);
		if (active > spread->least)
			continue;
		spread->at_least = active < spread->least ? 1 : spread->at_least + 1;
		spread->least = active;
	}
}

static void add_tasks(struct spread *spread, const struct candidate_node *candidate, struct task_counts change)
{
	sums_add(&spread->active, candidate, change.active);
	sums_add(&spread->promised, candidate, change.promised);
}

static void find_eligible(const struct spreads *self, struct spread *spread)
{
	spread->is_counted = xcalloc(self->grouping->groups.count, sizeof(bool));
	AUTO_FREE bool *seen =
		domains_are_nodes(spread->domains) ? NULL : xcalloc(spread->domains->names.count, sizeof(bool));
	ARRAY_EACH(group, &self->grouping->groups) {
		if (first_missing_label(self, group->first) || !is_included(spread->term, &group->traits))
			continue;
		spread->is_counted[group - self->grouping->groups.items] = true;
		spread->eligible += seen ? !seen[domain_of(spread, group->first)] : (uint32_t)group->size;
		if (seen)
			seen[domain_of(spread, group->first)] = true;
	}
}

static void count_placed_tasks(const struct spreads *self, struct spread *spread)
{
	struct round *round = self->batch->round;
	AUTO_ARRAY placed_version_array versions = { 0 };
	version_index_find_matched(round_versions(round), &spread->term->matcher, &versions);
	ARRAY_EACH(version, &versions)
		if (spread_counts(spread->term, (*version)->profile))
			CANDIDATES_EACH(candidate, round, (*version)->candidates)
				if (is_counted(self, spread, candidate))
					add_tasks(spread, candidate,
						  candidate_task_counts(candidate, (*version)->profile));
	find_least(spread);
}

static void *prepare(struct batch *batch, bool soft)
{
	struct spreads self = { batch };
	ARRAY_EACH(term, &batch->profile->spreads) {
		if (term->soft != soft)
			continue;
		const struct domains *domains = round_domains(batch->round, term->topology_key);
		size_t count = domains->names.count;
		*ARRAY_ADD(&self.all) =
			(struct spread){ .term = term,
					 .domains = domains,
					 .matches_us = matcher_matches(&term->matcher, batch->profile),
					 .counts_us = spread_counts(term, batch->profile),
					 .active = sums_open(batch->round, domains->of_candidate, count),
					 .promised = sums_open(batch->round, domains->of_candidate, count) };
		self.grouping = grouping_split(batch->round,
					       self.grouping ?: grouping_for(batch->round, batch->profile), domains);
	}
	ARRAY_EACH(spread, &self.all) {
		find_eligible(&self, spread);
		count_placed_tasks(&self, spread);
	}
	return self.all.count > 0 ? xmemdup(&self, sizeof(self)) : NULL;
}

static void tasks_changed(void *data, const struct candidate_node *candidate, const struct profile *profile,
			  struct task_counts change)
{
	struct spreads *self = data;
	ARRAY_EACH(spread, &self->all) {
		if (!is_counted(self, spread, candidate) ||
		    !(profile == self->batch->profile ? spread->counts_us : spread_counts(spread->term, profile)))
			continue;
		spread->at_least -= sums_at(&spread->active, candidate) == spread->least;
		add_tasks(spread, candidate, change);
		int64_t active = sums_at(&spread->active, candidate);
		spread->at_least += active == spread->least;
		if (active < spread->least || (spread->at_least == 0 && spread->eligible >= spread->term->min_domains))
			find_least(spread);
	}
}

static void release(void *data)
{
	struct spreads *self = data;
	ARRAY_EACH(spread, &self->all) {
		free(spread->is_counted);
		sums_close(self->batch->round, &spread->active);
		sums_close(self->batch->round, &spread->promised);
	}
	array_clear(&self->all);
	free(self);
}

/*
 * Counts the tasks in the node's domain. Promised room counts here but not towards the emptiest domain, so the rule
 * holds whether or not the promise is taken up.
 */
static int tasks_at(const struct spread *spread, const struct candidate_node *candidate)
{
	return (int)(sums_at(&spread->active, candidate) + sums_at(&spread->promised, candidate));
}

static void add_traits(const void *data, const struct candidate_node *candidate, trait_array *traits)
{
	const struct spreads *self = data;
	ARRAY_EACH(spread, &self->all)
		traits_add_domain(traits, spread->domains, candidate, tasks_at(spread, candidate));
}

static void split_groups(const void *data, struct split *split)
{
	const struct spreads *self = data;
	ARRAY_EACH(spread, &self->all) {
		split_by_domain(split, spread->domains, &spread->active);
		split_by_domain(split, spread->domains, &spread->promised);
		/* A task then weighs by how many nodes pass, which only a test of them all can tell. See weight_of().
		 */
		split->is_incomplete |= spread->term->soft && domains_are_nodes(spread->domains) &&
					spread->active.touched.count + spread->promised.touched.count > 0;
	}
}

static void *prepare_hard(struct batch *batch)
{
	return prepare(batch, false);
}

static const struct spread *first_skewed(const struct spreads *self, const struct candidate_node *candidate)
{
	ARRAY_EACH(spread, &self->all)
		if ((int64_t)tasks_at(spread, candidate) + spread->matches_us - spread->least > spread->term->max_skew)
			return spread;
	return NULL;
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	return !first_missing_label(self, candidate) && !first_skewed(self, candidate);
}

static void explain_skew(const struct spread *spread, const struct candidate_node *candidate, struct buffer *out)
{
	buffer_separate(out, ", or ");
	buffer_printf(out, "spread by %s would put %d in %s against ", spread->domains->key,
		      tasks_at(spread, candidate) + spread->matches_us,
		      spread->domains->names.items[domain_of(spread, candidate)]);
	if (spread->eligible < spread->term->min_domains)
		buffer_printf(out, "0, as there are %u of minDomains %u", spread->eligible, spread->term->min_domains);
	else
		buffer_printf(out, "%d in the emptiest", spread->least);
	buffer_printf(out, ", above max_skew %u", spread->term->max_skew);
}

/* Writes a clause for each spread that refuses some node, since two of them may refuse all nodes only together. */
static void explain(const void *data, const candidate_array *refused, struct buffer *out)
{
	const struct spreads *self = data;
	ARRAY_EACH(spread, &self->all) {
		const struct candidate_node *skewed = NULL;
		bool is_missing = false;
		ARRAY_EACH(candidate, refused) {
			is_missing |= first_missing_label(self, *candidate) == spread;
			if (!skewed && !first_missing_label(self, *candidate) &&
			    first_skewed(self, *candidate) == spread)
				skewed = *candidate;
		}
		if (skewed)
			explain_skew(spread, skewed, out);
		if (is_missing) {
			buffer_separate(out, ", or ");
			buffer_printf(out, "no label %s to spread by", spread->domains->key);
		}
	}
}

const struct rule spread_rule = { .name = "spread",
				  .prepare = prepare_hard,
				  .filter = filter,
				  .explain = explain,
				  .tasks_changed = tasks_changed,
				  .release = release,
				  .add_traits = add_traits,
				  .split = split_groups };

static void *prepare_soft(struct batch *batch)
{
	return prepare(batch, true);
}

/* Weighs one spread against the others by how many domains the feasible nodes are in, as Kubernetes does. */
static double weight_of(const struct spreads *self, const struct spread *spread, const candidate_array *feasible)
{
	AUTO_FREE bool *seen =
		domains_are_nodes(spread->domains) ? NULL : xcalloc(spread->domains->names.count, sizeof(bool));
	size_t distinct = 0;
	ARRAY_EACH(candidate, feasible) {
		if (first_missing_label(self, *candidate))
			continue;
		distinct += seen ? !seen[domain_of(spread, *candidate)] : (*candidate)->class_size;
		if (seen)
			seen[domain_of(spread, *candidate)] = true;
	}
	return log((double)(distinct + 2));
}

static void score(const void *data, const candidate_array *feasible, int64_t *scores)
{
	const struct spreads *self = data;
	AUTO_FREE double *raw = xcalloc(feasible->count, sizeof(double));
	ARRAY_EACH(spread, &self->all) {
		double weight = weight_of(self, spread, feasible);
		for (size_t i = 0; i < feasible->count; i++)
			if (!first_missing_label(self, feasible->items[i]))
				raw[i] += tasks_at(spread, feasible->items[i]) * weight + (spread->term->max_skew - 1);
	}
	int64_t least = INT64_MAX, most = 0;
	for (size_t i = 0; i < feasible->count; i++) {
		scores[i] = first_missing_label(self, feasible->items[i]) ? -1 : llround(raw[i]);
		least = scores[i] < 0 ? least : MIN(least, scores[i]);
		most = MAX(most, scores[i]);
	}
	for (size_t i = 0; i < feasible->count; i++)
		scores[i] = scores[i] < 0 ? 0 : most == 0 ? TOP_SCORE : TOP_SCORE * (most + least - scores[i]) / most;
}

/* Puts nodes without the label last. The score cannot do that, because the fullest domain may score 0 too. */
static int compare(const void *self, const struct candidate_node *a, const struct candidate_node *b)
{
	return COMPARE(first_missing_label(self, a) != NULL, first_missing_label(self, b) != NULL);
}

const struct rule spread_score_rule = { .name = "PodTopologySpread",
					.prepare = prepare_soft,
					.score = score,
					.weight = 2,
					.compare = compare,
					.tasks_changed = tasks_changed,
					.release = release,
					.add_traits = add_traits,
					.split = split_groups };
