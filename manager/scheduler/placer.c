#include "manager/scheduler/placer.h"

#include "manager/scheduler/shortlist.h"
#include "manager/scheduler/topology/allocate.h"

/* Ruling nodes out by their load costs about one check for this many. */
enum { SKIPS_A_CHECK = 16 };
/* A service that has waiting tasks for more than this part of the nodes gets no shortlists. */
enum { NODES_A_TASK_TO_SHORTLIST = 8 };

/*
 * The order matters: a refusal is explained by the first rule that refuses, and a tie is broken by the first that can.
 */
static const struct rule *const rules[] = {
	/* A task past its quota waits for that, whatever else is wrong. */
	&quota_rule,
	/* The node itself, its room, the other tasks, and last the scores. */
	&readiness_rule,
	&availability_rule,
	&taints_rule,
	&constraints_rule,
	&platform_rule,
	&node_affinity_rule,
	&gang_rule,
	&agent_version_rule,
	&conditions_rule,
	&containers_rule,
	&privileges_rule,
	&networks_rule,
	&volumes_rule,
	&enforcement_rule,
	&core_sched_rule,
	&quiet_rule,
	&memory_rule,
	&shared_cpus_rule,
	&exclusive_cpus_rule,
	&hugepages_rule,
	&devices_rule,
	&numa_rule,
	&generic_resources_rule,
	&host_ports_rule,
	&max_replicas_rule,
	&anti_affinity_rule,
	&affinity_rule,
	&spread_rule,
	&held_room_rule,
	&taint_score_rule,
	&node_affinity_score_rule,
	&affinity_score_rule,
	&spread_score_rule,
	&preferences_rule,
};

void placer_open(struct placer *placer, struct round *round, const struct profile *profile)
{
	*placer = (struct placer){ { round, profile, &profile->spec }, .ranks_by_load = true };
	placer->packs = spec_packs(round->state, &profile->spec);
	if (placer->packs) {
		placer->packing_spec = profile->spec;
		placer->packing_spec.packing = PACKING_PACK;
		placer->batch.spec = &placer->packing_spec;
	}
	for (size_t i = 0; i < COUNT_OF(rules); i++) {
		void *self = rules[i]->prepare(&placer->batch);
		if (!self)
			continue;
		*ARRAY_ADD(&placer->rules) = (struct prepared){ rules[i], self };
		assert(rules[i]->add_traits || !(rules[i]->tasks_changed || rules[i]->score || rules[i]->compare));
		assert(rules[i]->split || !rules[i]->tasks_changed);
		placer->tells_tasks_apart |= rules[i]->begin_task != NULL;
		placer->has_scores |= rules[i]->score != NULL;
		placer->ranks_by_load &= !rules[i]->score && !rules[i]->compare;
	}
	placer->may_scan = placer->ranks_by_load;
}

void placer_close(struct placer *placer)
{
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->release)
			prepared->rule->release(prepared->self);
	array_clear(&placer->rules);
	classes_clear(&placer->classes);
	array_clear(&placer->traits);
	array_clear(&placer->finalists);
	array_clear(&placer->scored);
	array_clear(&placer->scores);
}

bool placer_begin_task(struct placer *placer, const struct task_info *task)
{
	if (!placer->tells_tasks_apart)
		return false;
	bool has_changed = false;
	placer->batch.task_has_own_refusals = false;
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->begin_task)
			has_changed |= prepared->rule->begin_task(prepared->self, task);
	placer->has_classes &= !has_changed;
	return has_changed;
}

const struct prepared *placer_refusal(struct placer *placer, const struct candidate_node *candidate)
{
	placer->checks++;
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->filter && !prepared->rule->filter(prepared->self, candidate))
			return prepared;
	return NULL;
}

bool placer_passes(const struct placer *placer, const struct candidate_node *candidate, bool across_nodes)
{
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->filter && (prepared->rule->tasks_changed != NULL) == across_nodes &&
		    !prepared->rule->filter(prepared->self, candidate))
			return false;
	return true;
}

struct ranked placer_rank_at_best(const struct placer *placer, struct candidate_node *candidate)
{
	struct ranked ranked = { .candidate = candidate,
				 .service_tasks =
					 allocations_active_of(candidate->allocated, placer->batch.profile->service),
				 .tasks = candidate->allocated->active };
	if (placer->packs)
		ranked.fullness = fullness_rank(fullness_of(candidate, placer->batch.spec, NULL));
	return ranked;
}

void placer_add_penalties(const struct placer *placer, struct ranked *ranked)
{
	const struct profile *profile = placer->batch.profile;
	ranked->failures = node_recent_failures(ranked->candidate->node, profile->service, profile->version,
						placer->batch.round->wall_ms);
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->drawback)
			ranked->drawback += prepared->rule->drawback(prepared->self, ranked->candidate);
}

struct ranked placer_rank(const struct placer *placer, struct candidate_node *candidate)
{
	struct ranked ranked = placer_rank_at_best(placer, candidate);
	placer_add_penalties(placer, &ranked);
	return ranked;
}

static int compare_by_rules(const struct placer *placer, const struct ranked *a, const struct ranked *b)
{
	int order = ranked_compare_penalties(a, b) ?: COMPARE(b->score, a->score);
	ARRAY_EACH(prepared, &placer->rules)
		if (order == 0 && prepared->rule->compare)
			order = prepared->rule->compare(prepared->self, a->candidate, b->candidate);
	return order;
}

int placer_compare_evenness(const struct placer *placer, const struct ranked *a, const struct ranked *b)
{
	return compare_by_rules(placer, a, b)
		       ?: (placer->packs ? COMPARE(b->fullness >> 32, a->fullness >> 32)
					 : COMPARE(a->service_tasks, b->service_tasks));
}

int placer_compare(const struct placer *placer, const struct ranked *a, const struct ranked *b)
{
	return compare_by_rules(placer, a, b) ?: ranked_compare_load(a, b);
}

static void add_scores(struct placer *placer, ranked_array *feasible)
{
	if (!placer->has_scores)
		return;
	while (placer->scores.count < feasible->count) {
		ARRAY_ADD(&placer->scores);
		ARRAY_ADD(&placer->scored);
	}
	const candidate_array scored = { placer->scored.items, feasible->count };
	for (size_t i = 0; i < feasible->count; i++)
		scored.items[i] = feasible->items[i].candidate;
	ARRAY_EACH(prepared, &placer->rules) {
		if (!prepared->rule->score)
			continue;
		prepared->rule->score(prepared->self, &scored, placer->scores.items);
		for (size_t i = 0; i < feasible->count; i++)
			feasible->items[i].score += placer->scores.items[i] * prepared->rule->weight;
	}
}

void placer_score_all(struct placer *placer, ranked_array *ret)
{
	ARRAY_EACH(candidate, &placer->batch.round->candidates) {
		candidate->class_size = 1;
		if (!placer_refusal(placer, candidate))
			ARRAY_PUSH(ret, placer_rank(placer, candidate));
	}
	add_scores(placer, ret);
}

bool placer_is_as_good(struct placer *placer, struct candidate_node *candidate, struct candidate_node *best)
{
	if (placer_refusal(placer, candidate))
		return false;
	AUTO_ARRAY ranked_array all = { 0 };
	struct ranked ours = placer_rank(placer, candidate), theirs = placer_rank(placer, best);
	/* A score is relative to those of all the nodes that pass. */
	if (placer->has_scores)
		placer_score_all(placer, &all);
	ARRAY_EACH(ranked, &all) {
		ours = ranked->candidate == candidate ? *ranked : ours;
		theirs = ranked->candidate == best ? *ranked : theirs;
	}
	return compare_by_rules(placer, &ours, &theirs) <= 0;
}

static void add_if_fitting(struct placer *placer, struct candidate_node *candidate)
{
	placer->checks++;
	if (!placer_passes(placer, candidate, false))
		return;
	placer->traits.count = 0;
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->add_traits)
			prepared->rule->add_traits(prepared->self, candidate, &placer->traits);
	classes_add(&placer->classes, &placer->traits, placer_rank(placer, candidate));
}

static struct candidate_node *next_node(const struct placer *placer, struct candidate_node *after)
{
	const struct round *round = placer->batch.round;
	if (placer->only_nodes)
		return round_next_candidate(round, placer->only_nodes, after);
	size_t index = after ? (size_t)(after - round->candidates.items) + 1 : 0;
	return index < round->candidates.count ? &round->candidates.items[index] : NULL;
}

/*
 * Chooses a node in one scan, without building classes, which would be wasted on a batch of one task. The
 * rules are asked only about a node whose load lets it beat the best so far. No rule may score.
 */
static struct candidate_node *choose_by_scan(struct placer *placer, node_test *accepts, void *data)
{
	struct ranked best = { 0 };
	uint32_t task_limit = UINT32_MAX;
	placer->checks += placer->batch.round->candidates.count / SKIPS_A_CHECK;
	ARRAY_EACH(candidate, &placer->batch.round->candidates) {
		if (candidate->allocated->active >= task_limit)
			continue;
		struct ranked ranked = placer_rank_at_best(placer, candidate);
		if (best.candidate && placer_compare(placer, &ranked, &best) > 0) {
			placer->checks += placer->packs;
			continue;
		}
		if (placer_refusal(placer, candidate))
			continue;
		placer_add_penalties(placer, &ranked);
		if ((best.candidate && placer_compare(placer, &ranked, &best) > 0) ||
		    (accepts && !accepts(data, candidate)))
			continue;
		best = ranked;
		/* Only a node with fewer tasks can beat one that has nothing against it. */
		if (best.failures == 0 && best.drawback == 0 && best.service_tasks == 0 && !placer->packs &&
		    placer->ranks_by_load)
			task_limit = best.tasks;
		if (task_limit == 0)
			break;
	}
	return best.candidate;
}

struct candidate_node *placer_choose_among(struct placer *placer, node_test *accepts, void *data)
{
	if (!placer->has_scores)
		return choose_by_scan(placer, accepts, data);
	AUTO_ARRAY ranked_array all = { 0 };
	placer_score_all(placer, &all);
	const struct ranked *best = NULL;
	ARRAY_EACH(ranked, &all)
		if ((!best || placer_compare(placer, ranked, best) < 0) && accepts(data, ranked->candidate))
			best = ranked;
	return best ? best->candidate : NULL;
}

static void begin_classes(struct placer *placer)
{
	classes_clear(&placer->classes);
	for (struct candidate_node *candidate = NULL; (candidate = next_node(placer, candidate));)
		add_if_fitting(placer, candidate);
	placer->has_classes = true;
}

static void list_best_of_classes(struct placer *placer)
{
	placer->finalists.count = 0;
	TABLE_EACH(each, placer->classes) {
		const struct ranked *first = each->members.items;
		placer->checks++;
		first->candidate->class_size = each->members.count;
		if (placer_passes(placer, first->candidate, true))
			ARRAY_PUSH(&placer->finalists, *first);
	}
}

static struct candidate_node *best_finalist(struct placer *placer)
{
	add_scores(placer, &placer->finalists);
	const struct ranked *best = NULL;
	ARRAY_EACH(ranked, &placer->finalists)
		if (!best || placer_compare(placer, ranked, best) < 0)
			best = ranked;
	return best ? best->candidate : NULL;
}

/* Classes take a check of every node. A small batch makes a shortlist for each task, until those have cost as much. */
static bool prefers_shortlist(const struct placer *placer)
{
	const struct round *round = placer->batch.round;
	if (placer->has_classes || placer->only_nodes || placer->shortlist_checks > round->candidates.count)
		return false;
	const struct service_info *service = state_service(round->state, placer->batch.profile->service);
	return service && service->waiting <= round->candidates.count / NODES_A_TASK_TO_SHORTLIST;
}

struct candidate_node *placer_choose(struct placer *placer)
{
	bool may_scan = placer->may_scan && !placer->only_nodes;
	placer->may_scan &= !may_scan;
	if (prefers_shortlist(placer) && shortlist_make(placer))
		return best_finalist(placer);
	if (may_scan)
		return choose_by_scan(placer, NULL, NULL);
	if (!placer->has_classes)
		begin_classes(placer);
	list_best_of_classes(placer);
	return best_finalist(placer);
}

static void tell_rules(struct placer *placer, const struct candidate_node *candidate, const struct profile *profile,
		       struct task_counts change)
{
	for (struct placer *each = placer; each; each = each->sibling != placer ? each->sibling : NULL) {
		ARRAY_EACH(prepared, &each->rules)
			if (prepared->rule->tasks_changed)
				prepared->rule->tasks_changed(prepared->self, candidate, profile, change);
		each->has_classes = false;
	}
}

void placer_book(struct placer *placer, struct candidate_node *candidate, const struct task *task,
		 const struct profile *profile, int delta)
{
	tell_rules(placer, candidate, profile, round_book(placer->batch.round, candidate, task, profile, delta));
}

/* Picks the first free names of a generic resource, in the order that the node lists them. */
static void pick_named(const struct candidate_node *candidate, const struct resource_count *wanted, label_array *ret)
{
	AUTO_BUFFER struct buffer ids = { 0 };
	uint32_t left = wanted->count;
	ARRAY_EACH(id, &node_resource(candidate->node, wanted->kind)->ids) {
		if (left > 0 && !allocations_holds_id(candidate->allocated, wanted->kind, *id)) {
			buffer_separate(&ids, ",");
			buffer_add_text(&ids, *id);
			left--;
		}
	}
	if (ids.size > 0)
		labels_set(ret, wanted->kind, buffer_text(&ids));
}

void placer_pick_holdings(const struct placer *placer, const struct candidate_node *candidate, struct holdings *ret)
{
	const struct service_spec *spec = placer->batch.spec;
	allocate(candidate->info, candidate->allocated, spec, ret);
	ARRAY_EACH(wanted, &spec->generic_resources)
		pick_named(candidate, wanted, &ret->named_resources);
}

/* Fills in the binding, and returns the task as it would be once bound. That borrows from `*ret`. */
static struct task pick_holdings(const struct placer *placer, const struct candidate_node *candidate,
				 const struct task *task, struct binding *ret)
{
	*ret = (struct binding){ task->id, candidate->id };
	placer_pick_holdings(placer, candidate, &ret->held);
	return (struct task){ .state = TASK_ASSIGNED, .held = &ret->held };
}

/* Moves a node that has just got a task to its new class. No other node's traits or figures have changed. */
static void refresh_classes(struct placer *placer, struct candidate_node *candidate)
{
	TABLE_EACH(each, placer->classes) {
		if (each->members.items[0].candidate == candidate) {
			classes_remove_best(&placer->classes, each);
			add_if_fitting(placer, candidate);
			placer->has_classes = true;
			return;
		}
	}
}

struct binding placer_bind(struct placer *placer, struct candidate_node *candidate, const struct task *task)
{
	struct binding binding;
	struct task booked = pick_holdings(placer, candidate, task, &binding);
	bool had_classes = placer->has_classes;
	placer_book(placer, candidate, &booked, placer->batch.profile, +1);
	if (had_classes)
		refresh_classes(placer, candidate);
	return binding;
}

void placer_promise(struct placer *placer, struct candidate_node *candidate, const struct task *task)
{
	SCOPED(binding, binding);
	struct task booked = pick_holdings(placer, candidate, task, &binding);
	bool had_classes = placer->has_classes;
	tell_rules(placer, candidate, placer->batch.profile,
		   round_promise(placer->batch.round, candidate, &booked, placer->batch.profile));
	if (had_classes)
		refresh_classes(placer, candidate);
}
