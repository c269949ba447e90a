#include "manager/scheduler/gang_fit.h"

#include "manager/scheduler/capacity.h"
#include "manager/scheduler/explain.h"
#include "proto/base/text.h"
#include "store/state/volumes.h"

/*
 * Fitting unlike tasks is bin packing, which is NP-hard. So each member first takes the best node for itself. Only if
 * that fails are other ways tried, up to a budget that all domains share.
 */
enum { STEPS_A_SEARCH = 20000, STEPS_A_BOOKING = 4, MOST_MEMBERS_SEARCHED = 1024 };

struct fitting {
	struct trial *trial;
	size_t steps;
	bool is_cut_short; /* a way that was not tried might have fitted */
};

static bool are_alike(const struct trial_member *a, const struct trial_member *b)
{
	return a->part == b->part && a->only_node == 0 && b->only_node == 0 && !a->part->placer.tells_tasks_apart;
}

/* Books every member that finds a node. It goes round again, since a member may have to be near a later one. */
static void book_greedily(struct trial *trial)
{
	for (size_t before = SIZE_MAX; before != trial->booked && trial->booked < trial->members.count;) {
		before = trial->booked;
		const struct trial_member *refused = NULL;
		ARRAY_EACH(member, &trial->members) {
			if (member->candidate || (refused && are_alike(refused, member)))
				continue;
			struct candidate_node *candidate = trial_choose(trial, member);
			if (candidate)
				trial_book(trial, member, candidate);
			else
				refused = member;
		}
	}
}

/* Tries the members from `at` on, each on every node and then left out. Like members take nodes in rising order. */
static bool search(struct fitting *fitting, size_t at, size_t goal)
{
	struct trial *trial = fitting->trial;
	if (trial->booked >= goal || trial->booked + trial->members.count - at < goal)
		return trial->booked >= goal;
	struct trial_member *member = &trial->members.items[at];
	const struct trial_member *twin = at > 0 && are_alike(member - 1, member) ? member - 1 : NULL;
	/* Under a spread, a node may take a second task only once the others have a first. */
	bool is_ordered = twin && member->part->placer.batch.profile->spreads.count == 0;
	struct candidate_node *candidate = twin && (is_ordered || !twin->candidate)
						   ? twin->candidate
						   : round_next_candidate(trial->round, trial->nodes, NULL);
	for (; candidate; candidate = round_next_candidate(trial->round, trial->nodes, candidate)) {
		fitting->is_cut_short |= fitting->steps++ >= STEPS_A_SEARCH;
		if (fitting->is_cut_short)
			return false;
		if (!trial_allows(trial, member, candidate))
			continue;
		fitting->steps += STEPS_A_BOOKING;
		trial_book(trial, member, candidate);
		if (search(fitting, at + 1, goal))
			return true;
		trial_unbook(trial, member);
	}
	return search(fitting, at + 1, goal);
}

static bool fit_in_domain(struct fitting *fitting, size_t goal)
{
	struct trial *trial = fitting->trial;
	book_greedily(trial);
	if (trial->booked >= goal)
		return true;
	trial_unbook_all(trial);
	if (!trial_choices_matter(trial))
		return false;
	fitting->is_cut_short |= trial->members.count > MOST_MEMBERS_SEARCHED;
	if (fitting->is_cut_short || !search(fitting, 0, goal))
		return false;
	book_greedily(trial);
	return true;
}

static bool fit_somewhere(struct fitting *fitting, const struct capacities *capacities)
{
	struct trial *trial = fitting->trial;
	ARRAY_EACH(domain, &capacities->domains) {
		if (domain->members < trial->members.count)
			continue;
		capacities_enter(capacities, domain, trial);
		if (fit_in_domain(fitting, trial->members.count))
			return true;
	}
	if (trial->needed == trial->members.count)
		return false;
	*fitting = (struct fitting){ trial };
	for (size_t i = capacities->domains.count; i-- > 0;) {
		if (capacities->domains.items[i].members < trial->needed)
			continue;
		capacities_enter(capacities, &capacities->domains.items[i], trial);
		if (fit_in_domain(fitting, trial->needed))
			return true;
	}
	return false;
}

bool gang_fit(struct trial *trial)
{
	if (trial->members.count < trial->needed)
		return false;
	AUTO(capacities_clear) struct capacities capacities = capacities_of(trial, AS_IT_IS);
	return fit_somewhere(&(struct fitting){ trial }, &capacities);
}

bool gang_fit_needed(struct trial *trial)
{
	bool fits = fit_in_domain(&(struct fitting){ trial }, trial->needed);
	trial_unbook_spare(trial);
	return fits;
}

bool gang_fit_as_nominated(struct trial *trial)
{
	hwloc_bitmap_fill(trial->nodes);
	int domain = NO_DOMAIN;
	size_t left = 0;
	ARRAY_EACH(member, &trial->members)
		left += member->task->task.nominated_node != 0;
	ARRAY_EACH(member, &trial->members) {
		if (member->task->task.nominated_node == 0 || trial->booked + left-- < trial->needed)
			continue;
		struct candidate_node *candidate = round_candidate(trial->round, member->task->task.nominated_node);
		/* The nodes' labels may have changed since. */
		int own = !candidate ? NO_DOMAIN : trial->domains ? trial->domains->of_candidate[candidate->index] : 0;
		if (own == NO_DOMAIN || (trial->booked > 0 && own != domain) || !trial_allows(trial, member, candidate))
			continue;
		trial_book(trial, member, candidate);
		domain = own;
	}
	if (trial->booked < trial->needed)
		trial_unbook_all(trial);
	return trial->booked > 0;
}

static char *explain_shortfall(struct trial *trial, const struct capacities *capacities, const char *within)
{
	const struct capacity *best = capacities_best(capacities);
	if (!best)
		return xasprintf("no node has the label %.80s", within);
	capacities_enter(capacities, best, trial);
	/* Booking a large gang only to word a message would make every round slow for as long as it waits. */
	bool is_tried = trial->members.count <= MOST_MEMBERS_SEARCHED || best->members >= trial->needed;
	if (is_tried)
		book_greedily(trial);
	const struct trial_member *left_out = trial->members.items;
	while (left_out->candidate && left_out < trial->members.items + trial->members.count - 1)
		left_out++;
	struct buffer text = { 0 };
	if (trial->domains)
		buffer_printf(&text, "the best %.80s, %.80s, has ", within, trial->domains->names.items[best->domain]);
	buffer_printf(&text, "%sroom for %zu", trial->domains ? "" : "there is ",
		      is_tried ? trial->booked : best->members);
	AUTO_FREE char *refusals = explain_tally(&left_out->part->placer, trial_begin_member(trial, left_out));
	const struct volume *home = left_out->only_node != 0 ? volume_home(trial->round->state, left_out->task) : NULL;
	if (home) {
		AUTO_FREE char *refusal = refusals;
		refusals = volume_explain_wait(trial->round->state, home, refusal);
	}
	if (trial->parts.count > 1)
		buffer_printf(&text, ", and none for one more of %s", left_out->part->service->service.name);
	if (*refusals)
		buffer_printf(&text, "; %s", refusals);
	trial_unbook_all(trial);
	return buffer_take_text(&text);
}

static const char *within_of(const struct trial *trial)
{
	return trial->parts.items->placer.batch.spec->gang->within;
}

char *gang_explain_misfit(struct trial *trial)
{
	AUTO(capacities_clear) struct capacities capacities = capacities_of(trial, AS_IT_IS);
	return explain_shortfall(trial, &capacities, within_of(trial));
}

/* Leaves a placer only the rules whose answer no wait can change, on nodes that are empty. */
static void keep_lasting_rules(struct placer *placer)
{
	static const struct rule *const lasting[] = {
		&constraints_rule,    &platform_rule,     &node_affinity_rule, &memory_rule, &shared_cpus_rule,
		&exclusive_cpus_rule, &hugepages_rule,    &devices_rule,       &numa_rule,   &generic_resources_rule,
		&host_ports_rule,     &max_replicas_rule, &anti_affinity_rule,
	};
	for (size_t i = placer->rules.count; i-- > 0;) {
		struct prepared *prepared = &placer->rules.items[i];
		bool lasts = false;
		for (size_t at = 0; at < COUNT_OF(lasting); at++)
			lasts |= prepared->rule == lasting[at];
		if (!lasts && prepared->rule->release)
			prepared->rule->release(prepared->self);
		if (!lasts)
			ARRAY_REMOVE(&placer->rules, prepared);
	}
}

static bool have_room(const struct capacities *capacities, const struct trial *trial)
{
	const struct capacity *best = capacities_best(capacities);
	return best && best->members >= trial->needed;
}

bool gang_may_fit(struct trial *trial)
{
	AUTO(capacities_clear) struct capacities capacities = capacities_of(trial, AS_IT_IS);
	return have_room(&capacities, trial);
}

bool gang_is_plainly_possible(struct trial *trial)
{
	if (trial_choices_matter(trial) && trial->members.count <= MOST_MEMBERS_SEARCHED)
		return false;
	AUTO(capacities_clear) struct capacities capacities = capacities_of(trial, IF_EMPTY);
	return have_room(&capacities, trial);
}

static bool might_ever_fit(struct trial *trial, const struct capacities *capacities)
{
	if (!have_room(capacities, trial))
		return false;
	struct fitting fitting = { trial };
	return !trial_choices_matter(trial) || trial->members.count > MOST_MEMBERS_SEARCHED ||
	       fit_somewhere(&fitting, capacities) || fitting.is_cut_short;
}

char *gang_why_beyond_cluster(const struct state *state, const struct gang_survey *gang, const task_array *tasks,
			      size_t *checks)
{
	if (!state->nodes || tasks->count < gang->needed)
		return NULL;
	AUTO(allocations_clear) struct allocations empty;
	allocations_init(&empty);
	AUTO(round_end) struct round round = round_begin(state, 0);
	ARRAY_EACH(candidate, &round.candidates)
		candidate->allocated = &empty;
	AUTO(trial_close) struct trial trial;
	trial_open(&trial, &round, tasks, gang->needed, gang_topology_key(gang->terms));
	ARRAY_EACH(part, &trial.parts)
		keep_lasting_rules(&part->placer);
	/* A volume can be released. */
	ARRAY_EACH(member, &trial.members)
		member->only_node = 0;
	AUTO(capacities_clear) struct capacities capacities = capacities_of(&trial, IF_EMPTY);
	char *why =
		might_ever_fit(&trial, &capacities) ? NULL : explain_shortfall(&trial, &capacities, within_of(&trial));
	*checks += trial_checks(&trial) + round.candidates.count;
	return why;
}

bool gang_is_beyond_cluster(const struct state *state, const struct service_info *service)
{
	AUTO(gang_survey_clear) struct gang_survey gang;
	gang_survey(state, service, &gang);
	AUTO_ARRAY task_array tasks = { 0 };
	gang_pending_tasks(&gang, &tasks);
	AUTO_FREE char *why = gang_why_beyond_cluster(state, &gang, &tasks, &(size_t){ 0 });
	return why || gang_survey_check(&gang, &(struct error){ 0 }) < 0;
}
