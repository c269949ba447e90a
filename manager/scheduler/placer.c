#include "manager/scheduler/placer.h"

#include "manager/scheduler/topology/allocate.h"

enum { SUSPECT_FAILURES = 5 };

/* The first to refuse a node takes the blame, and the first to tell two nodes apart breaks their tie. */
static const struct rule *const rules[] = {
	&readiness_rule,
	&availability_rule,
	&taints_rule,
	&constraints_rule,
	&platform_rule,
	&node_affinity_rule,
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
	*placer = (struct placer){ { round, profile, &profile->spec }, .is_plain = true };
	for (size_t i = 0; i < COUNT_OF(rules); i++) {
		void *self = rules[i]->prepare(&placer->batch);
		if (!self)
			continue;
		*ARRAY_ADD(&placer->rules) = (struct prepared){ rules[i], self };
		placer->is_plain &= !rules[i]->note && !rules[i]->score && !rules[i]->compare;
	}
}

void placer_close(struct placer *placer)
{
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->release)
			prepared->rule->release(prepared->self);
	array_clear(&placer->rules);
	array_clear(&placer->fitting);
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
	struct ranked ranked = { site,
				 node_recent_failures(site->node, profile->service, profile->version,
						      placer->batch.round->wall_ms),
				 usage_active_of(site->usage, profile->service), site->usage->active };
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->drawback)
			ranked.drawback += prepared->rule->drawback(prepared->self, site);
	return ranked;
}

int placer_compare_evenness(const struct placer *placer, const struct ranked *a, const struct ranked *b)
{
	if (MAX(a->failures, b->failures) >= SUSPECT_FAILURES && a->failures != b->failures)
		return COMPARE(a->failures, b->failures);
	if (a->drawback != b->drawback)
		return COMPARE(a->drawback, b->drawback);
	if (a->score != b->score)
		return COMPARE(b->score, a->score);
	for (size_t i = 0; !placer->is_plain && i < placer->rules.count; i++) {
		const struct prepared *prepared = &placer->rules.items[i];
		int order = prepared->rule->compare ? prepared->rule->compare(prepared->self, a->site, b->site) : 0;
		if (order != 0)
			return order;
	}
	return COMPARE(a->service_tasks, b->service_tasks);
}

int placer_compare(const struct placer *placer, const struct ranked *a, const struct ranked *b)
{
	return placer_compare_evenness(placer, a, b) ?: COMPARE(a->tasks, b->tasks) ?: COMPARE(a->site->index, b->site->index);
}

static void sift_down(struct placer *placer, size_t at)
{
	struct ranked *heap = placer->fitting.items;
	for (size_t child; (child = 2 * at + 1) < placer->fitting.count; at = child) {
		child +=
			child + 1 < placer->fitting.count && placer_compare(placer, &heap[child + 1], &heap[child]) < 0;
		if (placer_compare(placer, &heap[child], &heap[at]) >= 0)
			return;
		struct ranked lower = heap[at];
		heap[at] = heap[child];
		heap[child] = lower;
	}
}

static void find_fitting(struct placer *placer)
{
	if (placer->knows_fitting)
		return;
	placer->knows_fitting = true;
	placer->fitting.count = 0;
	placer->visits += placer->batch.round->sites.count;
	ARRAY_EACH(site, &placer->batch.round->sites)
		if (passes(placer, site, false))
			ARRAY_PUSH(&placer->fitting, rank(placer, site));
	for (size_t at = placer->is_plain ? placer->fitting.count / 2 : 0; at-- > 0;)
		sift_down(placer, at);
}

void placer_score_all(struct placer *placer, ranked_array *ret)
{
	find_fitting(placer);
	placer->visits += placer->fitting.count;
	AUTO_ARRAY site_array feasible = { 0 };
	ARRAY_EACH(ranked, &placer->fitting) {
		if (passes(placer, ranked->site, true)) {
			ARRAY_PUSH(ret, *ranked);
			ARRAY_PUSH(&feasible, ranked->site);
		}
	}
	AUTO_FREE int64_t *scores = xcalloc(feasible.count, sizeof(*scores));
	ARRAY_EACH(prepared, &placer->rules) {
		if (!prepared->rule->score)
			continue;
		prepared->rule->score(prepared->self, &feasible, scores);
		for (size_t i = 0; i < ret->count; i++)
			ret->items[i].score += scores[i] * prepared->rule->weight;
	}
}

struct site *placer_choose(struct placer *placer)
{
	find_fitting(placer);
	if (placer->is_plain)
		return placer->fitting.count > 0 ? placer->fitting.items[0].site : NULL;
	AUTO_ARRAY ranked_array feasible = { 0 };
	placer_score_all(placer, &feasible);
	const struct ranked *best = NULL;
	ARRAY_EACH(ranked, &feasible)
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
	placer->knows_fitting = false;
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
		if (left > 0 && !usage_holds_id(site->usage, wanted->kind, *id)) {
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
	allocate(site->info, site->usage, spec, &ret->held);
	ARRAY_EACH(wanted, &spec->generic_resources)
		pick_named(site, wanted, &ret->held.named_resources);
	return (struct task){ .state = TASK_ASSIGNED, .held = ret->held };
}

/* A binding changes one node, so the rest of what is known to fit stays true. */
static void refresh_fitting(struct placer *placer, struct site *site)
{
	struct ranked *entry = placer->fitting.items, *end = entry + placer->fitting.count;
	while (entry < end && entry->site != site)
		entry++;
	if (entry == end)
		return;
	*entry = passes(placer, site, false) ? rank(placer, site) : placer->fitting.items[--placer->fitting.count];
	placer->knows_fitting = !placer->is_plain || entry == placer->fitting.items;
	if (placer->is_plain)
		sift_down(placer, 0);
}

struct binding placer_bind(struct placer *placer, struct site *site, const struct task *task)
{
	struct binding binding;
	struct task booked = pick_holdings(placer, site, task, &binding);
	bool knew_fitting = placer->knows_fitting;
	placer_book(placer, site, &booked, placer->batch.profile, +1);
	if (knew_fitting)
		refresh_fitting(placer, site);
	return binding;
}

void placer_promise(struct placer *placer, struct site *site, const struct task *task)
{
	SCOPED(binding, binding);
	struct task booked = pick_holdings(placer, site, task, &binding);
	bool knew_fitting = placer->knows_fitting;
	tell_rules(placer, site, placer->batch.profile,
		   round_promise(placer->batch.round, site, &booked, placer->batch.profile));
	if (knew_fitting)
		refresh_fitting(placer, site);
}
