#include "manager/scheduler/placer.h"

#include "manager/scheduler/topology/allocate.h"

/* The first to refuse a node takes the blame, and the first to tell two nodes apart breaks their tie. */
static const struct rule *const rules[] = {
	&readiness_rule,
	&availability_rule,
	&taints_rule,
	&constraints_rule,
	&platform_rule,
	&node_affinity_rule,
	&containers_rule,
	&networks_rule,
	&enforcement_rule,
	&core_sched_rule,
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
	*placer = (struct placer){ { round, profile, &profile->spec }, .may_skim = true };
	for (size_t i = 0; i < COUNT_OF(rules); i++) {
		void *self = rules[i]->prepare(&placer->batch);
		if (!self)
			continue;
		*ARRAY_ADD(&placer->rules) = (struct prepared){ rules[i], self };
		assert(rules[i]->add_traits || !(rules[i]->note || rules[i]->score || rules[i]->compare));
		placer->may_skim &= !rules[i]->score && !rules[i]->compare;
	}
}

void placer_close(struct placer *placer)
{
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->release)
			prepared->rule->release(prepared->self);
	array_clear(&placer->rules);
	kins_clear(&placer->kins);
	array_clear(&placer->traits);
	array_clear(&placer->finalists);
	array_clear(&placer->scored);
	array_clear(&placer->scores);
}

const struct prepared *placer_refusal(struct placer *placer, const struct site *site)
{
	placer->visits++;
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->filter && !prepared->rule->filter(prepared->self, site))
			return prepared;
	return NULL;
}

static bool passes(const struct placer *placer, const struct site *site, bool across_nodes)
{
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->filter && (prepared->rule->note != NULL) == across_nodes &&
		    !prepared->rule->filter(prepared->self, site))
			return false;
	return true;
}

static struct ranked rank(const struct placer *placer, struct site *site)
{
	const struct profile *profile = placer->batch.profile;
	struct ranked ranked = { .site = site,
				 .failures = node_recent_failures(site->node, profile->service, profile->version,
								  placer->batch.round->wall_ms),
				 .service_tasks = allocations_active_of(site->allocated, profile->service),
				 .tasks = site->allocated->active };
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->drawback)
			ranked.drawback += prepared->rule->drawback(prepared->self, site);
	return ranked;
}

static int compare_by_rules(const struct placer *placer, const struct ranked *a, const struct ranked *b)
{
	int order = ranked_compare_troubles(a, b) ?: COMPARE(b->score, a->score);
	ARRAY_EACH(prepared, &placer->rules)
		if (order == 0 && prepared->rule->compare)
			order = prepared->rule->compare(prepared->self, a->site, b->site);
	return order;
}

int placer_compare_evenness(const struct placer *placer, const struct ranked *a, const struct ranked *b)
{
	return compare_by_rules(placer, a, b) ?: COMPARE(a->service_tasks, b->service_tasks);
}

int placer_compare(const struct placer *placer, const struct ranked *a, const struct ranked *b)
{
	return compare_by_rules(placer, a, b) ?: ranked_compare_load(a, b);
}

static void add_scores(struct placer *placer, ranked_array *feasible)
{
	placer->scored.count = placer->scores.count = 0;
	ARRAY_EACH(ranked, feasible) {
		ARRAY_PUSH(&placer->scored, ranked->site);
		ARRAY_PUSH(&placer->scores, 0);
	}
	ARRAY_EACH(prepared, &placer->rules) {
		if (!prepared->rule->score)
			continue;
		prepared->rule->score(prepared->self, &placer->scored, placer->scores.items);
		for (size_t i = 0; i < feasible->count; i++)
			feasible->items[i].score += placer->scores.items[i] * prepared->rule->weight;
	}
}

void placer_score_all(struct placer *placer, ranked_array *ret)
{
	ARRAY_EACH(site, &placer->batch.round->sites) {
		site->stands_for = 1;
		if (!placer_refusal(placer, site))
			ARRAY_PUSH(ret, rank(placer, site));
	}
	add_scores(placer, ret);
}

static void add_if_fitting(struct placer *placer, struct site *site)
{
	placer->visits++;
	if (!passes(placer, site, false))
		return;
	placer->traits.count = 0;
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->add_traits)
			prepared->rule->add_traits(prepared->self, site, &placer->traits);
	kins_add(&placer->kins, &placer->traits, rank(placer, site));
}

/*
 * Many batches are of one task, and sorting the nodes would be wasted on them. Once a node with nothing against it has
 * passed, only one with fewer tasks can be better, so the rest need no look from the rules.
 */
static struct site *skim(struct placer *placer)
{
	enum { GLANCES_A_VISIT = 16 };
	struct ranked best = { 0 };
	uint32_t task_limit = UINT32_MAX;
	placer->visits += placer->batch.round->sites.count / GLANCES_A_VISIT;
	ARRAY_EACH(site, &placer->batch.round->sites) {
		if (site->allocated->active >= task_limit || placer_refusal(placer, site))
			continue;
		struct ranked ranked = rank(placer, site);
		if (!best.site || placer_compare(placer, &ranked, &best) < 0)
			best = ranked;
		if (best.failures == 0 && best.drawback == 0 && best.service_tasks == 0)
			task_limit = best.tasks;
		if (task_limit == 0)
			break;
	}
	return best.site;
}

struct site *placer_choose(struct placer *placer)
{
	if (placer->may_skim) {
		placer->may_skim = false;
		return skim(placer);
	}
	if (!placer->knows_kins) {
		kins_clear(&placer->kins);
		ARRAY_EACH(site, &placer->batch.round->sites)
			add_if_fitting(placer, site);
		placer->knows_kins = true;
	}
	placer->finalists.count = 0;
	TABLE_EACH(kin, placer->kins) {
		const struct ranked *first = kin->members.items;
		placer->visits++;
		first->site->stands_for = kin->members.count;
		if (passes(placer, first->site, true))
			ARRAY_PUSH(&placer->finalists, *first);
	}
	add_scores(placer, &placer->finalists);
	const struct ranked *best = NULL;
	ARRAY_EACH(ranked, &placer->finalists)
		if (!best || placer_compare(placer, ranked, best) < 0)
			best = ranked;
	return best ? best->site : NULL;
}

static void tell_rules(struct placer *placer, const struct site *site, const struct profile *profile,
		       struct presence change)
{
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->note)
			prepared->rule->note(prepared->self, site, profile, change);
	placer->knows_kins = false;
}

void placer_book(struct placer *placer, struct site *site, const struct task *task, const struct profile *profile,
		 int delta)
{
	tell_rules(placer, site, profile, round_book(placer->batch.round, site, task, profile, delta));
}

/* The first free names, in the order that the node lists them. */
static void pick_named(const struct site *site, const struct resource_count *wanted, label_array *ret)
{
	AUTO_BUFFER struct buffer ids = { 0 };
	uint32_t left = wanted->count;
	ARRAY_EACH(id, &node_resource(site->node, wanted->kind)->ids) {
		if (left > 0 && !allocations_holds_id(site->allocated, wanted->kind, *id)) {
			buffer_separate(&ids, ",");
			buffer_add_text(&ids, *id);
			left--;
		}
	}
	if (ids.size > 0)
		labels_set(ret, wanted->kind, buffer_text(&ids));
}

/* Returns the task as it would be there. It borrows from `*ret`. */
static struct task pick_holdings(const struct placer *placer, const struct site *site, const struct task *task,
				 struct binding *ret)
{
	const struct service_spec *spec = placer->batch.spec;
	*ret = (struct binding){ task->id, site->id };
	allocate(site->info, site->allocated, spec, &ret->held);
	ARRAY_EACH(wanted, &spec->generic_resources)
		pick_named(site, wanted, &ret->held.named_resources);
	return (struct task){ .state = TASK_ASSIGNED, .held = ret->held };
}

/* A task of the batch changes the traits and figures of its own node alone, so the others stay where they are. */
static void refresh_kins(struct placer *placer, struct site *site)
{
	TABLE_EACH(kin, placer->kins) {
		if (kin->members.items[0].site == site) {
			kins_remove_best(&placer->kins, kin);
			add_if_fitting(placer, site);
			placer->knows_kins = true;
			return;
		}
	}
}

struct binding placer_bind(struct placer *placer, struct site *site, const struct task *task)
{
	struct binding binding;
	struct task booked = pick_holdings(placer, site, task, &binding);
	bool knew_kins = placer->knows_kins;
	placer_book(placer, site, &booked, placer->batch.profile, +1);
	if (knew_kins)
		refresh_kins(placer, site);
	return binding;
}

void placer_promise(struct placer *placer, struct site *site, const struct task *task)
{
	SCOPED(binding, binding);
	struct task booked = pick_holdings(placer, site, task, &binding);
	bool knew_kins = placer->knows_kins;
	tell_rules(placer, site, placer->batch.profile,
		   round_promise(placer->batch.round, site, &booked, placer->batch.profile));
	if (knew_kins)
		refresh_kins(placer, site);
}
