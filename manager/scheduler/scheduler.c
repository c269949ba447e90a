#include "manager/scheduler/scheduler.h"

#include "manager/scheduler/rule.h"
#include "manager/scheduler/topology/allocate.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

enum { SUSPECT_FAILURES = 5, DECISIONS_A_ROUND = 4096, VISITS_A_ROUND = 2000000, CONFIRM_AFTER_MS = 1000 };

/* The first to refuse a node takes the blame. */
static const struct rule *const rules[] = {
	&readiness_rule,    &availability_rule, &constraints_rule,    &enforcement_rule,
	&memory_rule,       &shared_cpus_rule,  &exclusive_cpus_rule, &host_ports_rule,
	&max_replicas_rule, &avoid_rule,        &near_rule,           &spread_rule,
};

struct prepared {
	const struct rule *rule;
	void *self;
};

struct placer {
	struct batch batch;
	ARRAY(struct prepared) rules;
};

struct progress_so_far {
	struct plan *plan;
	size_t visits; /* to nodes, by searches that placed a task */
	uint64_t wake_ms;
};

static void placer_open(struct placer *placer, struct round *round, const struct service *service)
{
	const struct service_version *current = service_current(service);
	placer->batch =
		(struct batch){ round, service, current->number, &current->spec, constraints_of(&current->spec) };
	for (size_t i = 0; i < COUNT_OF(rules); i++) {
		void *self = rules[i]->prepare(&placer->batch);
		if (self)
			*ARRAY_ADD(&placer->rules) = (struct prepared){ rules[i], self };
	}
}

static void placer_close(struct placer *placer)
{
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->release)
			prepared->rule->release(prepared->self);
	array_clear(&placer->rules);
	constraints_clear(&placer->batch.constraints);
}

static const struct prepared *refused_by(const struct placer *placer, const struct site *site)
{
	ARRAY_EACH(prepared, &placer->rules)
		if (!prepared->rule->filter(prepared->self, site))
			return prepared;
	return NULL;
}

static bool is_candidate(const struct task *task, const struct site *site)
{
	return task->pinned_node == 0 || task->pinned_node == site->node->id;
}

/* Lower is better, field by field. */
struct rank {
	int64_t by[4];
};

static struct rank rank_of(const struct batch *batch, const struct site *site, int64_t score)
{
	uint32_t failures = node_recent_failures(site->node, batch->service->id, batch->version, batch->round->wall_ms);
	return (struct rank){ { failures >= SUSPECT_FAILURES ? failures : 0, -score,
				usage_active_of(site->usage, batch->service->id), site->usage->active } };
}

static bool ranks_before(const struct rank *a, const struct rank *b)
{
	for (size_t i = 0; i < COUNT_OF(a->by); i++)
		if (a->by[i] != b->by[i])
			return a->by[i] < b->by[i];
	return false;
}

static struct site *choose(const struct placer *placer, const struct task *task)
{
	AUTO_ARRAY site_array feasible = { 0 };
	ARRAY_EACH(site, &placer->batch.round->sites)
		if (is_candidate(task, site) && !refused_by(placer, site))
			ARRAY_PUSH(&feasible, site);
	AUTO_FREE int64_t *scores = xcalloc(feasible.count, sizeof(*scores));
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->score)
			prepared->rule->score(prepared->self, &feasible, scores);
	struct site *best = NULL;
	struct rank best_rank = { 0 };
	for (size_t i = 0; i < feasible.count; i++) {
		struct rank rank = rank_of(&placer->batch, feasible.items[i], scores[i]);
		if (!best || ranks_before(&rank, &best_rank)) {
			best = feasible.items[i];
			best_rank = rank;
		}
	}
	return best;
}

static char *explain(const struct placer *placer, const struct task *task)
{
	AUTO_BUFFER struct buffer reasons = { 0 };
	ARRAY_EACH(prepared, &placer->rules) {
		AUTO_ARRAY site_array refused = { 0 };
		ARRAY_EACH(site, &placer->batch.round->sites)
			if (is_candidate(task, site) && refused_by(placer, site) == prepared)
				ARRAY_PUSH(&refused, site);
		if (refused.count == 0)
			continue;
		buffer_separate(&reasons, "; ");
		buffer_printf(&reasons, "%zu node%s: ", refused.count, plural(refused.count));
		prepared->rule->explain(prepared->self, &refused, &reasons);
	}
	return text_shorten(xasprintf("no node fits: %s", text_or(buffer_text(&reasons), "the cluster has no nodes")),
			    LONGEST_TASK_MESSAGE);
}

static void bind(struct placer *placer, const struct task *task, struct site *site, struct plan *plan)
{
	const struct service_spec *spec = placer->batch.spec;
	struct task booked = *task;
	booked.state = TASK_ASSIGNED;
	if (spec->exclusive_cpus > 0) {
		AUTO_CPUSET hwloc_bitmap_t available = cpus_available(site->info, site->usage);
		AUTO_CPUSET hwloc_bitmap_t chosen =
			cpus_allocate(&site->node->description, available, spec->exclusive_cpus);
		booked.cpus = cpuset_text(chosen);
	}
	site_book(site, &booked, spec);
	ARRAY_EACH(prepared, &placer->rules)
		if (prepared->rule->note)
			prepared->rule->note(prepared->self, site, +1);
	*ARRAY_ADD(&plan->bindings) = (struct binding){ task->id, site->node->id, site->node->generation, booked.cpus };
}

static bool round_is_full(const struct progress_so_far *so_far)
{
	return plan_size(so_far->plan) >= DECISIONS_A_ROUND || so_far->visits >= VISITS_A_ROUND;
}

static void place_service(struct round *round, const struct service_info *service, struct progress_so_far *so_far)
{
	AUTO(placer_close) struct placer placer = { 0 };
	AUTO_FREE char *reason = NULL;
	SERVICE_TASKS_EACH(info, service) {
		const struct task *task = &info->task;
		if (task->state != TASK_PENDING || task->version != service_current(&service->service)->number ||
		    round_is_full(so_far))
			continue;
		if (task->not_before_ms > round->wall_ms) {
			so_far->wake_ms = MIN(so_far->wake_ms, task->not_before_ms);
			continue;
		}
		if (!placer.batch.round)
			placer_open(&placer, round, &service->service);
		/* What did not fit for one task will not fit for its twin. */
		if (!reason || task->pinned_node != 0) {
			struct site *site = choose(&placer, task);
			if (site) {
				bind(&placer, task, site, so_far->plan);
				so_far->visits += round->sites.count;
				continue;
			}
			free(reason);
			reason = explain(&placer, task);
		}
		if (!text_equal(reason, task->message))
			*ARRAY_ADD(&so_far->plan->notes) = (struct task_note){ task->id, xstrdup(reason) };
	}
}

uint64_t schedule(const struct state *state, uint64_t wall_ms, struct plan *plan)
{
	struct progress_so_far so_far = { plan, .wake_ms = UINT64_MAX };
	AUTO(round_end) struct round round = { 0 };
	TABLE_EACH(service, state->services) {
		if (service->waiting == 0 || service->service.removed)
			continue;
		if (!round.state)
			round = round_begin(state, wall_ms);
		place_service(&round, service, &so_far);
	}
	if (round_is_full(&so_far))
		return wall_ms;
	/* A binding that is refused changes nothing, so nothing else would bring us back to it. */
	return plan->bindings.count > 0 ? MIN(so_far.wake_ms, wall_ms + CONFIRM_AFTER_MS) : so_far.wake_ms;
}
