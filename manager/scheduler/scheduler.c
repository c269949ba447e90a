#include "manager/scheduler/scheduler.h"

#include "manager/scheduler/batch.h"
#include "manager/scheduler/gang_hold.h"
#include "manager/scheduler/gang_plan.h"
#include "manager/scheduler/planned_moves.h"

enum { CONFIRM_AFTER_MS = 1000 };
/* With fewer tasks and nodes than this together, any round is short. */
enum { LARGE_CLUSTER = 2048 };

/* Schedules the service's gang as a whole. Returns false if it is running, and its tasks are placed like any others. */
static bool schedule_gang(struct scheduling *all, const struct service_info *service, bool of_nominated)
{
	const struct service_info *oldest = name_index_first(&all->round.state->gangs, service->gang_key);
	if (id_array_has(&all->decided_gangs, oldest->service.id) ||
	    (!of_nominated && (!sweep_admits(all->sweep, service->service.id) || fair_share_yields(&all->fair))))
		return true;
	AUTO(gang_decision_clear) struct gang_decision decision;
	gang_decide(&all->round, service, all->gang_with_room, &all->sweep->kept, &decision);
	if (decision.verdict == GANG_IS_RUNNING)
		return false;
	ARRAY_PUSH(&all->decided_gangs, oldest->service.id);
	if (decision.verdict == GANG_EVICTS || decision.verdict == GANG_KEEPS_ROOM) {
		all->gang_with_room = decision.gang.name;
		all->nominee = service;
	}
	if (decision.wants_room && !all->gang_with_room && scheduling_may_hold(all, service) &&
	    gang_find_hold(&all->sweep->hold, &all->round, service, &decision))
		all->hold_stage = HOLD_IS_FOUND;
	if (decision.wants_room && decision.message)
		decision.message = scheduling_mention_hold(all, service, decision.message);
	for (size_t i = 0; decision.verdict == GANG_STARTS && i < decision.places.count; i++)
		schema_pack(&holdings_schema, &decision.places.items[i].held, &all->holdings);
	bool is_noted = gang_add_to_plan(&all->round, &decision, NOTES_A_ROUND, all->plan);
	all->wake_ms = MIN(all->wake_ms, is_noted ? decision.wake_ms : all->round.wall_ms);
	bool waits = decision.verdict == GANG_WAITS;
	all->checks += waits ? 0 : decision.checks;
	ARRAY_EACH(each, &decision.gang.services)
		all->checks += sweep_note(all->sweep, (*each)->service.id, waits,
					  waits && *each == service ? decision.checks : 0);
	return true;
}

/* Brings the hold up to the service that is next in the queue. */
static void follow_hold(struct scheduling *all, const struct service_info *service)
{
	struct hold *hold = &all->sweep->hold;
	const struct service_spec *spec = &service_profile(service)->spec;
	if (all->hold_stage == HOLD_IS_OPEN && hold_is_for(hold, all->round.state, service) &&
	    hold_is_allowed(&all->round, spec) && !sweep_admits(all->sweep, service->service.id))
		all->hold_stage = HOLD_IS_FOUND;
	if (all->hold_stage != HOLD_IS_FOUND || spec->priority >= hold->priority)
		return;
	/* A gang of the same priority has evicted meanwhile, and room is held for only one. */
	if (hold->gang && all->gang_with_room) {
		all->hold_stage = HOLD_IS_OPEN;
		return;
	}
	promise_places(&all->round, &hold->places);
	all->hold_stage = HOLD_IS_IN_FORCE;
	if (hold->gang)
		all->gang_with_room = hold->gang;
	/* Look again when the search is due, since what it keeps waiting may fit then. */
	if (hold->until_ms > all->round.wall_ms && hold->generation != all->round.state->generation)
		all->wake_ms = MIN(all->wake_ms, hold->until_ms);
}

static void take_turn(struct scheduling *all, const struct service_info *service, bool of_nominated)
{
	follow_hold(all, service);
	if (!service->gang_key || !schedule_gang(all, service, of_nominated))
		batch_schedule(all, service, of_nominated);
}

struct queued {
	const struct service_info *service;
	bool of_nominated;
	size_t age;
	double share; /* of its team */
};

/*
 * Orders batches by priority. Among equals, those that have room held come first, then the team with the smallest
 * share, and then the oldest service.
 */
static int compare_queued(const void *left, const void *right)
{
	const struct queued *a = left, *b = right;
	int order = COMPARE(service_profile(b->service)->spec.priority, service_profile(a->service)->spec.priority);
	if (order == 0)
		order = COMPARE(b->of_nominated, a->of_nominated);
	return order ?: COMPARE(a->share, b->share) ?: COMPARE(a->age, b->age);
}

uint64_t schedule(const struct state *state, struct sweep *sweep, uint64_t wall_ms, struct plan *plan)
{
	sweep_begin_round(sweep, state);
	AUTO_ARRAY ARRAY(struct queued) queue = { 0 };
	TABLE_EACH(service, state->services) {
		if (service->nominated > 0 && !service->service.removed)
			ARRAY_PUSH(&queue, ((struct queued){ service, true, queue.count }));
		if (service->waiting > service->nominated && !service->service.removed)
			ARRAY_PUSH(&queue, ((struct queued){ service, false, queue.count }));
	}
	if (queue.count == 0)
		return UINT64_MAX;
	if (planned_moves_bind(state, wall_ms, plan)) {
		plan->generation = state->generation;
		return wall_ms;
	}
	struct scheduling all = {
		.round = round_begin(state, wall_ms), .plan = plan, .sweep = sweep, .wake_ms = sweep->wake_ms
	};
	all.fair = (struct fair_share){ &all.round, plan };
	ARRAY_EACH(queued, &queue)
		fair_share_enter(&all.fair, queued->service);
	ARRAY_EACH(queued, &queue)
		queued->share = fair_share_rank(&all.fair, queued->service);
	ARRAY_SORT(&queue, compare_queued);
	ARRAY_EACH(queued, &queue)
		if (!scheduling_is_full(&all) && fair_share_begin_turn(&all.fair, queued->service))
			take_turn(&all, queued->service, queued->of_nominated);
	if (all.nominee)
		gang_release_others(&all.round, all.nominee, plan);
	if (plan_size(plan) > 0) {
		plan->generation = state->generation;
		/*
		 * Run again soon in any case: a plan that `apply` refuses changes nothing, so no change would wake us.
		 */
		all.wake_ms = MIN(all.wake_ms, wall_ms + CONFIRM_AFTER_MS);
	}
	sweep->wake_ms = scheduling_is_full(&all) ? wall_ms : all.wake_ms;
	fair_share_clear(&all.fair);
	if (all.hold_stage == HOLD_IS_OPEN && !scheduling_is_full(&all))
		hold_clear(&sweep->hold);
	if (!all.gang_with_room)
		hold_clear(&sweep->kept);
	array_clear(&all.decided_gangs);
	round_end(&all.round);
	buffer_clear(&all.holdings);
	return sweep->is_unfinished ? wall_ms : sweep->wake_ms;
}

bool schedule_may_be_long(const struct state *state)
{
	if (state->tasks.count + HASH_COUNT(state->nodes) < LARGE_CLUSTER)
		return false;
	int32_t least = INT32_MAX, most_waiting = INT32_MIN;
	TABLE_EACH(service, state->services) {
		ARRAY_EACH(profile, &service->profiles)
			least = MIN(least, (*profile)->spec.priority);
		if (service->waiting == 0 || service->service.removed)
			continue;
		if (service->gang_key)
			return true;
		most_waiting = MAX(most_waiting, service_profile(service)->spec.priority);
	}
	return most_waiting > least;
}

struct hold schedule_hold_against(const struct state *state, int32_t priority, uint64_t wall_ms)
{
	bool is_outranked = false;
	TABLE_EACH(service, state->services)
		is_outranked |= service->waiting > 0 && service_profile(service)->spec.priority > priority;
	AUTO(sweep_clear) struct sweep sweep = { 0 };
	SCOPED(plan, plan);
	if (is_outranked)
		schedule(state, &sweep, wall_ms, &plan);
	struct hold hold = { 0 };
	if (sweep.hold.priority > priority) {
		hold = sweep.hold;
		sweep.hold = (struct hold){ 0 };
	}
	return hold;
}
