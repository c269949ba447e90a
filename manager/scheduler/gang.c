#include "manager/scheduler/gang.h"

#include "manager/scheduler/clearing.h"
#include "manager/scheduler/explain.h"
#include "manager/scheduler/gang_fit.h"
#include "manager/scheduler/hold.h"
#include "manager/scheduler/planned_moves.h"
#include "manager/scheduler/predecessors.h"
#include "manager/scheduler/quota.h"
#include "manager/scheduler/writers.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

/* With the rest of a plan and an entry's commands, this fits in a frame. */
#define LARGEST_GANG_HOLDINGS (5 * MIB)

static void decide_to_wait(struct gang_decision *decision, char *message)
{
	decision->verdict = GANG_WAITS;
	decision->message = text_shorten(message, LONGEST_TASK_MESSAGE);
}

/* Returns why the member may not start yet wherever there is room, or NULL. */
static char *why_not_ready(struct round *round, const struct writers *writers, const struct task_info *task,
			   struct gang_decision *decision)
{
	if (task->task.not_before_ms > round->wall_ms) {
		decision->wake_ms = MIN(decision->wake_ms, task->task.not_before_ms);
		return xstrdup(text_or(task->task.message, "waits out its restart delay"));
	}
	const struct task_info *stuck = predecessor_stuck(task);
	return stuck && predecessor_bars_all_nodes(stuck) ? predecessor_explain_wait(stuck, NULL)
							  : writers_explain_wait(writers, task);
}

/* Lists the members that may start now. Returns whether they are enough, and otherwise decides to wait. */
static bool gather_ready(struct round *round, struct gang_decision *decision, task_array *ret)
{
	AUTO_FREE char *message = NULL;
	struct writers writers = { 0 };
	ARRAY_EACH(task, &decision->pending) {
		if (task == decision->pending.items || task[-1]->service != (*task)->service) {
			writers_clear(&writers);
			writers = writers_of(round->state, (*task)->service);
		}
		AUTO_FREE char *why = why_not_ready(round, &writers, *task, decision);
		AUTO_FREE char *name = why && !message ? task_name(*task) : NULL;
		if (name)
			message = xasprintf("the gang %s waits for %s, which %s", decision->gang.name, name, why);
		if (!why)
			ARRAY_PUSH(ret, *task);
	}
	writers_clear(&writers);
	if (ret->count >= decision->gang.needed)
		return true;
	decide_to_wait(decision, TAKE(message));
	/* As for any task, room is held through a restart delay. */
	decision->wants_room = decision->wake_ms != UINT64_MAX;
	return false;
}

/* Returns whether all that the gang lacks is a place. Otherwise it decides, or leaves the gang unsettled. */
static bool is_complete(struct gang_decision *decision)
{
	const struct gang_survey *gang = &decision->gang;
	struct error why;
	if (gang_survey_check(gang, &why) < 0) {
		decide_to_wait(decision, xstrdup(why.message));
		decision->reason = REASON_NEVER_FITS;
		return false;
	}
	if (gang->stopping > 0) {
		decide_to_wait(decision, xasprintf("the gang %s waits for its earlier tasks to exit", gang->name));
		decision->wants_room = decision->pending.count > 0;
		return false;
	}
	if (gang->held_back) {
		decide_to_wait(decision, xasprintf("the gang %s waits for what %s depends on", gang->name,
						   gang->held_back->service.name));
		return false;
	}
	decision->wants_room = gang->absent > 0;
	return gang->absent == 0 && decision->pending.count >= gang->needed;
}

static char *why_no_addresses(const struct state *state, const struct gang_survey *gang, const task_array *tasks)
{
	const char *network = gang_lacking_network(state, tasks);
	return network ? xasprintf("the network %s has too few free addresses for the gang %s", network, gang->name)
		       : NULL;
}

/* Returns why one entry cannot bind the booked members, or NULL. */
static char *why_not_at_once(const struct trial *trial, const struct gang_survey *gang)
{
	AUTO_ARRAY task_array booked = { 0 };
	AUTO_BUFFER struct buffer packed = { 0 };
	ARRAY_EACH(member, &trial->members) {
		if (member->candidate) {
			ARRAY_PUSH(&booked, member->task);
			schema_pack(&holdings_schema, &member->held, &packed);
		}
	}
	if (packed.size > LARGEST_GANG_HOLDINGS)
		return xasprintf(
			"the gang %s holds too many CPUs and devices to list in one commit; give it a smaller min",
			gang->name);
	return why_no_addresses(trial->round->state, gang, &booked);
}

static void decide_to_start(struct trial *trial, struct gang_decision *decision)
{
	char *why = why_not_at_once(trial, &decision->gang);
	/* With a min, the rest can follow one by one. */
	if (why && trial->booked > trial->needed) {
		trial_unbook_spare(trial);
		free(why);
		why = why_not_at_once(trial, &decision->gang);
	}
	if (why) {
		decide_to_wait(decision, why);
		trial_unbook_all(trial);
		return;
	}
	decision->verdict = GANG_STARTS;
	trial_bindings(trial, &decision->places);
}

static bool is_nominated(const struct gang_survey *gang)
{
	uint32_t count = 0;
	ARRAY_EACH(service, &gang->services)
		count += (*service)->nominated;
	return count >= gang->needed;
}

/* It keeps to its nodes for as long as it will fit there, so that it never evicts twice. */
static bool keep_room(struct trial *trial, struct gang_decision *decision)
{
	struct placer *placer = &trial->parts.items->placer;
	AUTO_ARRAY id_array nodes = { 0 };
	ARRAY_EACH(member, &trial->members)
		ARRAY_PUSH(&nodes, member->task->task.nominated_node);
	id_array_make_set(&nodes);
	clearing_book_stopping(trial, -1);
	planned_moves_book(placer, &decision->moving, &nodes, -1);
	bool fits = gang_fit_as_nominated(trial);
	trial_bindings(trial, &decision->places);
	trial_unbook_all(trial);
	planned_moves_book(placer, &decision->moving, &nodes, +1);
	clearing_book_stopping(trial, +1);
	if (fits)
		decision->verdict = GANG_KEEPS_ROOM;
	return fits;
}

static bool evict(struct trial *trial, struct gang_decision *decision)
{
	struct round *round = trial->round;
	struct placer *placer = &trial->parts.items->placer;
	if (!preempt_is_allowed(round, placer->batch.spec))
		return false;
	struct clearing clearing = clearing_find(trial, false);
	if (clearing.places.count == 0)
		return false;
	decision->verdict = GANG_EVICTS;
	decision->places = clearing.places;
	decision->victims = clearing.harm.victims;
	ARRAY_EACH(victim, &decision->victims)
		preempt_stop(placer, *victim);
	return true;
}

static void explain_wait(struct trial *trial, const task_array *ready, const char *holder,
			 struct gang_decision *decision)
{
	const struct gang_survey *gang = &decision->gang;
	AUTO_FREE char *never = gang_is_plainly_possible(trial)
					? NULL
					: gang_why_beyond_cluster(trial->round->state, gang, ready, &decision->checks);
	AUTO_FREE char *misfit = never ? NULL : gang_explain_misfit(trial);
	struct buffer text = { 0 };
	buffer_printf(&text, "%sthe gang %s needs %u task%s placed together, and %s%s",
		      never ? "no nodes could ever fit it: " : "", gang->name, gang->needed, plural(gang->needed),
		      never ? "even on empty nodes " : "", never ?: misfit);
	if (holder && !never)
		buffer_printf(&text, "; room is held for the gang %s first", holder);
	decide_to_wait(decision, buffer_take_text(&text));
	decision->reason = never ? REASON_NEVER_FITS : REASON_NONE;
	decision->wants_room = !never;
}

/* Returns whether the gang's team and networks could take it. Otherwise it decides to wait, with no room held. */
static bool is_admitted(const struct round *round, const task_array *ready, struct gang_decision *decision)
{
	const struct gang_survey *gang = &decision->gang;
	/* A task that moves out of its way counts twice meanwhile. The rule `quota` still tests each member. */
	struct quota_excess excess = round->ignores_quotas || decision->moving.count > 0
					     ? (struct quota_excess){ 0 }
					     : quota_test_tasks(round, ready, gang->needed);
	if (excess.bound) {
		struct buffer text = { 0 };
		buffer_printf(&text, "%s: the gang %s ", explain_heading(REASON_OVER_QUOTA), gang->name);
		quota_excess_write(&excess, &text);
		decide_to_wait(decision, buffer_take_text(&text));
		decision->reason = REASON_OVER_QUOTA;
		return false;
	}
	char *why = why_no_addresses(round->state, gang, &(task_array){ ready->items, gang->needed });
	if (why)
		decide_to_wait(decision, why);
	return !why;
}

static bool is_still_kept(const struct hold *kept, const struct round *round, const struct gang_survey *gang)
{
	if (!kept || round->wall_ms >= kept->until_ms || kept->places.count < gang->needed ||
	    !hold_is_for(kept, round->state, gang->services.items[0]))
		return false;
	ARRAY_EACH(place, &kept->places)
		if (state_task(round->state, place->task)->task.nominated_node != place->node)
			return false;
	return true;
}

static void remember(struct hold *kept, const struct round *round, size_t checks, const struct gang_decision *decision)
{
	const struct service_info *first = decision->gang.services.items[0];
	hold_clear(kept);
	*kept = (struct hold){ .service = first->service.id,
			       .priority = service_profile(first)->spec.priority,
			       .words = xstrdup(decision->message),
			       .generation = round->state->generation,
			       .until_ms = hold_rest_until(round, checks) };
	for (size_t i = 0; kept->until_ms != 0 && i < decision->places.count; i++)
		schema_copy(&binding_schema, ARRAY_ADD(&kept->places), &decision->places.items[i]);
}

/* Goes on holding the room that it has, or evicts for some. Returns false if it can do neither. */
static bool hold_room(struct trial *trial, struct hold *kept, struct gang_decision *decision)
{
	struct round *round = trial->round;
	const struct gang_survey *gang = &decision->gang;
	if (is_still_kept(kept, round, gang)) {
		promise_places(round, &kept->places);
		decision->verdict = GANG_KEEPS_ROOM;
		decision->message = xstrdup(kept->words);
		if (kept->generation != round->state->generation)
			decision->wake_ms = MIN(decision->wake_ms, kept->until_ms);
		return true;
	}
	size_t checks = trial_checks(trial);
	if (!(is_nominated(gang) && keep_room(trial, decision)) && !evict(trial, decision))
		return false;
	promise_places(round, &decision->places);
	AUTO_FREE char *nodes = places_text(round->state, &decision->places);
	decision->message = xasprintf("room is held on %s for the gang %s; waits for the tasks that are stopping there",
				      nodes, gang->name);
	if (kept && decision->verdict == GANG_KEEPS_ROOM)
		remember(kept, round, trial_checks(trial) - checks, decision);
	return true;
}

static void find_place(struct round *round, const task_array *ready, const char *holder, struct hold *kept,
		       struct gang_decision *decision)
{
	const struct gang_survey *gang = &decision->gang;
	AUTO(trial_close) struct trial trial;
	trial_open(&trial, round, ready, gang->needed, gang_topology_key(gang->terms));
	if ((is_nominated(gang) && gang_may_fit(&trial) && gang_fit_as_nominated(&trial)) || gang_fit(&trial))
		decide_to_start(&trial, decision);
	else if (holder || !hold_room(&trial, kept, decision))
		explain_wait(&trial, ready, holder, decision);
	decision->checks += trial_checks(&trial);
}

void gang_decide(struct round *round, const struct service_info *service, const char *holder, struct hold *kept,
		 struct gang_decision *ret)
{
	*ret = (struct gang_decision){ .wake_ms = UINT64_MAX };
	gang_survey(round->state, service, &ret->gang);
	const struct gang_survey *gang = &ret->gang;
	if (gang_is_running(gang) && !task_is_stopping(round, gang->leader))
		ret->verdict = GANG_IS_RUNNING;
	if (gang->placed)
		return;
	gang_pending_tasks(gang, &ret->pending);
	ARRAY_EACH(task, &ret->pending)
		planned_moves_awaited(round->state, &(*task)->task, &ret->moving);
	id_array_make_set(&ret->moving);
	AUTO_ARRAY task_array ready = { 0 };
	if (is_complete(ret) && gather_ready(round, ret, &ready) && is_admitted(round, &ready, ret))
		find_place(round, &ready, holder, kept, ret);
}

void gang_decision_clear(struct gang_decision *decision)
{
	gang_survey_clear(&decision->gang);
	array_clear(&decision->pending);
	bindings_clear(&decision->places);
	array_clear(&decision->victims);
	array_clear(&decision->moving);
	free(decision->message);
}
