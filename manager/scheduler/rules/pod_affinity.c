/*
 * Affinity and anti-affinity between tasks, required and preferred, as three rules over the same counts. "Our" terms
 * are those of the batch. A task that was told to stop no longer attracts others, but repels them until it has ended.
 */
#include "manager/scheduler/rule.h"
#include "proto/base/text.h"

enum kind {
	ATTRACTING = 1, /* tasks that one of our required terms asks for */
	REPELLING = 2,  /* tasks that one of our required terms rules out */
	BARRING = 4,    /* tasks whose own required terms rule us out */
	SCORING = 8,    /* the weights of the preferences, ours and theirs */
};

/* A sum for each domain of one topology key. */
struct tally {
	enum kind kind;
	const struct peer_term *term; /* our term; NULL for BARRING and SCORING, which have one tally for each key */
	const struct domains *domains;
	struct sums in_domain;
	int64_t total;
};

/* What one task of some spec version adds to a tally. */
struct effect {
	size_t tally;
	int64_t amount;
	bool while_stopping;
};

struct affinity_state {
	struct batch *batch;
	unsigned kinds;
	ARRAY(struct tally) tallies;
	const struct profile *related; /* the version that `effects` was computed for */
	ARRAY(struct effect) effects;
};

static size_t tally_for(struct affinity_state *self, enum kind kind, const struct peer_term *term)
{
	const struct peer_term *own = kind <= REPELLING ? term : NULL;
	const struct domains *domains = round_domains(self->batch->round, term->topology_key);
	ARRAY_EACH(tally, &self->tallies)
		if (tally->kind == kind && tally->term == own && tally->domains == domains)
			return (size_t)(tally - self->tallies.items);
	*ARRAY_ADD(&self->tallies) = (struct tally){ .kind = kind,
						     .term = own,
						     .domains = domains,
						     .in_domain = sums_open(self->batch->round, domains->of_candidate,
									    domains->names.count) };
	return self->tallies.count - 1;
}

static enum kind kind_of_ours(const struct peer_term *term)
{
	return term->weight > 0 ? SCORING : term->repels ? REPELLING : ATTRACTING;
}

static bool group_matches(const struct profile *owner, uint32_t group, const struct profile *other)
{
	ARRAY_EACH(term, &owner->peers)
		if (kind_of_ours(term) == ATTRACTING && term->group == group && !matcher_matches(&term->matcher, other))
			return false;
	return true;
}

static void add_effect(struct affinity_state *self, enum kind kind, const struct peer_term *term)
{
	/* A placed task's required affinity for us counts as a preference of weight 1. */
	int64_t amount = kind != SCORING ? 1 : term->repels ? -(int64_t)term->weight : MAX(term->weight, 1);
	ARRAY_PUSH(&self->effects, ((struct effect){ tally_for(self, kind, term), amount, term->repels }));
}

/* Computes what a task of the other version adds to each tally, unless that is already known. */
static void relate(struct affinity_state *self, const struct profile *other)
{
	const struct profile *ours = self->batch->profile;
	if (self->related == other)
		return;
	self->related = other;
	self->effects.count = 0;
	ARRAY_EACH(term, &ours->peers) {
		enum kind kind = kind_of_ours(term);
		if ((self->kinds & kind) && (kind == ATTRACTING ? group_matches(ours, term->group, other)
								: matcher_matches(&term->matcher, other)))
			add_effect(self, kind, term);
	}
	ARRAY_EACH(term, &other->peers) {
		enum kind kind = kind_of_ours(term) == REPELLING ? BARRING : SCORING;
		if ((self->kinds & kind) && matcher_matches(&term->matcher, ours))
			add_effect(self, kind, term);
	}
}

static void tasks_changed(void *data, const struct candidate_node *candidate, const struct profile *profile,
			  struct task_counts change)
{
	struct affinity_state *self = data;
	relate(self, profile);
	ARRAY_EACH(effect, &self->effects) {
		struct tally *tally = &self->tallies.items[effect->tally];
		int domain = tally->domains->of_candidate[candidate->index];
		int64_t amount = effect->amount * (effect->while_stopping ? change.holding : change.active);
		if (domain != NO_DOMAIN) {
			sums_add(&tally->in_domain, candidate, amount);
			tally->total += amount;
		}
	}
}

static void release(void *data)
{
	struct affinity_state *self = data;
	ARRAY_EACH(tally, &self->tallies)
		sums_close(self->batch->round, &tally->in_domain);
	array_clear(&self->tallies);
	array_clear(&self->effects);
	free(self);
}

static void *prepare(struct batch *batch, unsigned kinds)
{
	if (!batch->round->has_peer_rules)
		return NULL;
	struct affinity_state *self = NEW(struct affinity_state);
	*self = (struct affinity_state){ batch, kinds };
	ARRAY_EACH(term, &batch->profile->peers)
		if (kinds & kind_of_ours(term))
			tally_for(self, kind_of_ours(term), term);
	relate(self, batch->profile);
	AUTO_ARRAY placed_version_array versions = { 0 };
	if (kinds != ATTRACTING || self->tallies.count > 0)
		version_index_find_related(round_versions(batch->round), batch->profile, &versions);
	ARRAY_EACH(version, &versions) {
		const struct profile *profile = (*version)->profile;
		relate(self, profile);
		if (self->effects.count > 0)
			CANDIDATES_EACH(candidate, batch->round, (*version)->candidates)
				tasks_changed(self, candidate, profile, candidate_task_counts(candidate, profile));
	}
	if (self->tallies.count > 0)
		return self;
	release(self);
	return NULL;
}

static int64_t tally_at(const struct tally *tally, const struct candidate_node *candidate)
{
	return sums_at(&tally->in_domain, candidate);
}

static void add_traits(const void *data, const struct candidate_node *candidate, trait_array *traits)
{
	const struct affinity_state *self = data;
	ARRAY_EACH(tally, &self->tallies)
		traits_add_domain(traits, tally->domains, candidate, tally_at(tally, candidate));
}

static void split_groups(const void *data, struct split *split)
{
	const struct affinity_state *self = data;
	ARRAY_EACH(tally, &self->tallies)
		split_by_domain(split, tally->domains, &tally->in_domain);
}

static const char *domain_word(const struct tally *tally)
{
	return text_equal(tally->domains->key, HOSTNAME_LABEL) ? "node" : tally->domains->key;
}

static void *prepare_attracting(struct batch *batch)
{
	return prepare(batch, ATTRACTING);
}

/* Whether the task may go anywhere because it would be the first to match its own affinity terms. */
static bool may_begin(const struct affinity_state *self, uint32_t group)
{
	ARRAY_EACH(tally, &self->tallies)
		if (tally->term->group == group && tally->total > 0)
			return false;
	return group_matches(self->batch->profile, group, self->batch->profile);
}

static const struct tally *first_unmet(const struct affinity_state *self, const struct candidate_node *candidate)
{
	ARRAY_EACH(tally, &self->tallies)
		if (tally->domains->of_candidate[candidate->index] == NO_DOMAIN ||
		    (tally_at(tally, candidate) == 0 && !may_begin(self, tally->term->group)))
			return tally;
	return NULL;
}

static bool is_attracted(const void *self, const struct candidate_node *candidate)
{
	return !first_unmet(self, candidate);
}

static void explain_unmet(const void *self, const candidate_array *refused, struct buffer *out)
{
	const struct tally *unmet = first_unmet(self, refused->items[0]);
	bool all_lack_label = true;
	ARRAY_EACH(candidate, refused)
		all_lack_label &= unmet->domains->of_candidate[(*candidate)->index] == NO_DOMAIN;
	buffer_add_text(out, "must be near ");
	matcher_write(&unmet->term->matcher, out);
	if (all_lack_label)
		buffer_printf(out, ", and there is no label %s", unmet->domains->key);
	else
		buffer_printf(out, ", which has 0 tasks in the same %s", domain_word(unmet));
}

const struct rule affinity_rule = { .name = "affinity",
				    .prepare = prepare_attracting,
				    .filter = is_attracted,
				    .explain = explain_unmet,
				    .tasks_changed = tasks_changed,
				    .release = release,
				    .add_traits = add_traits,
				    .split = split_groups };

static void *prepare_repelling(struct batch *batch)
{
	return prepare(batch, REPELLING | BARRING);
}

static const struct tally *first_broken(const struct affinity_state *self, const struct candidate_node *candidate)
{
	ARRAY_EACH(tally, &self->tallies)
		if (tally_at(tally, candidate) > 0)
			return tally;
	return NULL;
}

static bool is_not_repelled(const void *self, const struct candidate_node *candidate)
{
	return !first_broken(self, candidate);
}

static int barring_tasks(const struct affinity_state *self, const struct placed_version *version,
			 const struct domains *domains, const struct candidate_node *candidate)
{
	bool bars = false;
	ARRAY_EACH(term, &version->profile->peers)
		bars |= kind_of_ours(term) == REPELLING && text_equal(term->topology_key, domains->key) &&
			matcher_matches(&term->matcher, self->batch->profile);
	int tasks = 0;
	if (bars)
		CANDIDATES_EACH(each, self->batch->round, version->candidates)
			tasks += domains->of_candidate[each->index] == domains->of_candidate[candidate->index]
					 ? candidate_task_counts(each, version->profile).holding
					 : 0;
	return tasks;
}

static void explain_broken(const void *data, const candidate_array *refused, struct buffer *out)
{
	const struct affinity_state *self = data;
	const struct candidate_node *candidate = refused->items[0];
	const struct tally *broken = first_broken(self, candidate);
	int64_t tasks = tally_at(broken, candidate);
	buffer_add_text(out, broken->term ? "avoids " : "is avoided by ");
	if (broken->term)
		matcher_write(&broken->term->matcher, out);
	for (const struct placed_version *version = self->batch->round->versions.all; !broken->term && version;
	     version = version->hh.next) {
		tasks = barring_tasks(self, version, broken->domains, candidate);
		if (tasks > 0) {
			buffer_add_text(out, labels_get(&version->profile->labels, SERVICE_LABEL));
			break;
		}
	}
	buffer_printf(out, ", which has %d task%s in the same %s", (int)tasks, plural((uint64_t)tasks),
		      domain_word(broken));
}

const struct rule anti_affinity_rule = { .name = "anti-affinity",
					 .prepare = prepare_repelling,
					 .filter = is_not_repelled,
					 .explain = explain_broken,
					 .tasks_changed = tasks_changed,
					 .release = release,
					 .add_traits = add_traits,
					 .split = split_groups };

static void *prepare_scoring(struct batch *batch)
{
	return prepare(batch, SCORING);
}

static void score(const void *data, const candidate_array *feasible, int64_t *scores)
{
	const struct affinity_state *self = data;
	int64_t least = INT64_MAX, most = INT64_MIN;
	for (size_t i = 0; i < feasible->count; i++) {
		scores[i] = 0;
		ARRAY_EACH(tally, &self->tallies)
			scores[i] += tally_at(tally, feasible->items[i]);
		least = MIN(least, scores[i]);
		most = MAX(most, scores[i]);
	}
	/* Compute in floating point and truncate, to match Kubernetes: 29 of 100 scores 28. */
	for (size_t i = 0; i < feasible->count; i++)
		scores[i] = most > least ? (int64_t)(TOP_SCORE * ((double)(scores[i] - least) / (double)(most - least)))
					 : 0;
}

const struct rule affinity_score_rule = { .name = "InterPodAffinity",
					  .prepare = prepare_scoring,
					  .score = score,
					  .weight = 2,
					  .tasks_changed = tasks_changed,
					  .release = release,
					  .add_traits = add_traits,
					  .split = split_groups };
