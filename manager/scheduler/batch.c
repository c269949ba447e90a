#include "manager/scheduler/batch.h"

#include "manager/scheduler/explain.h"
#include "manager/scheduler/planned_moves.h"
#include "manager/scheduler/predecessors.h"
#include "manager/scheduler/preempt.h"
#include "manager/scheduler/writers.h"
#include "proto/base/text.h"
#include "store/state/volumes.h"

enum { HOLDS_SOUGHT_A_BATCH = 8 };

/* The progress of one batch, which is the pending tasks of one service. */
struct batch_run {
	struct scheduling *all;
	const struct service_info *service;
	struct placer placer;
	struct writers writers;
	uint64_t only_node; /* of the task that is being placed; see task_only_node() */
	/* Set once a task that may go anywhere has found no node, since the others like it will find none either. */
	char *why_nothing_fits;
	enum task_reason reason;
	bool has_nowhere_else; /* see look_elsewhere() */
	bool has_noted_service;
	unsigned holds_sought;
	bool is_left_waiting;
	size_t failed_checks;
};

static bool is_gone(const struct state *state, uint64_t id)
{
	const struct task_info *task = state_task(state, id);
	return !task || task_has_ended(&task->task);
}

/* A victim whose move was given up stays, so there is no waiting for it. */
static bool victims_are_gone(const struct state *state, const struct task *task)
{
	ARRAY_EACH(id, &task->victims) {
		const struct task_info *victim = state_task(state, *id);
		if (!is_gone(state, *id) && (!task_is_active(&victim->task) || task_is_moving_out(victim)))
			return false;
	}
	return true;
}

static void bind(struct batch_run *run, struct candidate_node *candidate, const struct task *task)
{
	struct binding binding = placer_bind(&run->placer, candidate, task);
	schema_pack(&holdings_schema, &binding.held, &run->all->holdings);
	ARRAY_PUSH(&run->all->plan->bindings, binding);
}

uint64_t task_only_node(const struct state *state, const struct task_info *task)
{
	const struct volume *home = task->profile->spec.container ? volume_home(state, task) : NULL;
	return home ? home->node : task->task.pinned_node ?: task->task.moves_to;
}

bool task_may_preempt(const struct task *task)
{
	return task->moves_to == 0;
}

/* Each look may visit every node, so once one task that has room held finds nothing, those like it do not look. */
static struct candidate_node *look_elsewhere(struct batch_run *run)
{
	if (run->only_node != 0 || run->has_nowhere_else)
		return NULL;
	struct candidate_node *candidate = placer_choose(&run->placer);
	run->has_nowhere_else = !candidate;
	return candidate;
}

/* Whether the task will fit there once the stopping tasks and the moving ones have ended. */
static bool will_fit(struct placer *placer, struct candidate_node *candidate, const id_array *moving)
{
	planned_moves_book(placer, moving, &(id_array){ &candidate->id, 1 }, -1);
	bool fits = preempt_fits_after_stops(placer, candidate);
	planned_moves_book(placer, moving, &(id_array){ &candidate->id, 1 }, +1);
	return fits;
}

/*
 * Binds a task that has room held for it, or goes on holding the room. Returns false if the task must look for a node
 * again. It keeps its node for as long as it will fit there, so that it never evicts twice.
 */
static bool keep_nomination(struct batch_run *run, const struct task *task)
{
	/* Its volume may have tied it to another node since then. */
	if (run->only_node != 0 && run->only_node != task->nominated_node)
		return false;
	struct candidate_node *candidate = round_candidate(&run->all->round, task->nominated_node);
	if (candidate && victims_are_gone(run->all->round.state, task) && !placer_refusal(&run->placer, candidate)) {
		bind(run, candidate, task);
		return true;
	}
	/* Keep waiting while the task that it replaces is stopping, since that one may bar it from a whole zone. */
	bool awaits_predecessor =
		id_array_has(&task->victims, task->replaces) && !is_gone(run->all->round.state, task->replaces);
	AUTO_ARRAY id_array moving = { 0 };
	planned_moves_awaited(run->all->round.state, task, &moving);
	if (!candidate || !will_fit(&run->placer, candidate, &moving))
		return awaits_predecessor && !task_is_on_down_node(state_task(run->all->round.state, task->replaces));
	/* The task need not wait for its victims if room has come up elsewhere. */
	struct candidate_node *elsewhere = look_elsewhere(run);
	if (elsewhere && elsewhere != candidate) {
		bind(run, elsewhere, task);
		return true;
	}
	planned_moves_book(&run->placer, &moving, &(id_array){ &candidate->id, 1 }, -1);
	preempt_carry_out(&run->placer, &(struct preemption){ candidate }, task);
	planned_moves_book(&run->placer, &moving, &(id_array){ &candidate->id, 1 }, +1);
	return true;
}

static struct candidate_node *choose(struct batch_run *run)
{
	if (run->only_node == 0)
		return placer_choose(&run->placer);
	struct candidate_node *candidate = round_candidate(&run->all->round, run->only_node);
	return candidate && !placer_refusal(&run->placer, candidate) ? candidate : NULL;
}

/*
 * Holds room for a task during its restart delay. Otherwise a task of lower priority would be let in during each delay,
 * only to be evicted at its end.
 */
static void hold_through_backoff(struct batch_run *run, const struct task *task)
{
	struct candidate_node *candidate = choose(run);
	if (candidate)
		placer_promise(&run->placer, candidate, task);
}

/* Evicts tasks of lower priority and holds their room for the task. Returns false if no eviction would help. */
static bool preempt(struct batch_run *run, const struct task *task, struct candidate_node *only)
{
	const struct service_spec *spec = run->placer.batch.spec;

	struct preemption preemption = preempt_search(&run->placer, only);
	if (!preemption.candidate)
		return false;
	preempt_carry_out(&run->placer, &preemption, task);
	struct task_note note = { .id = task->id, .nominated_node = preemption.candidate->id };
	ARRAY_EACH(earlier, &task->victims)
		if (task->nominated_node == note.nominated_node && !is_gone(run->all->round.state, *earlier))
			ARRAY_PUSH(&note.victims, *earlier);
	ARRAY_EACH(victim, &preemption.victims) {
		if ((*victim)->task.node == note.nominated_node)
			ARRAY_PUSH(&note.victims, (*victim)->task.id);
		ARRAY_PUSH(&run->all->plan->desires,
			   preempt_desire(*victim, run->service->service.name, spec->priority));
	}
	size_t count = note.victims.count;
	note.message = count > 0 ? xasprintf("room is held on %s; waits for %zu evicted task%s to exit",
					     preemption.candidate->node->name, count, plural(count))
				 : xasprintf("room is held on %s; waits for the tasks that are stopping there",
					     preemption.candidate->node->name);
	scheduling_add_note(run->all, note, false);
	array_clear(&preemption.victims);
	return true;
}

/*
 * Stops the task that this one replaces, if only that task is in its way, and returns whether it did. The slot is then
 * updated stop-first, although its policy says start-first.
 */
static bool stop_predecessor(struct batch_run *run, const struct task *task)
{
	struct round *round = &run->all->round;
	const struct task_info *old = task->moves_to == 0 ? state_task(round->state, task->replaces) : NULL;
	struct candidate_node *candidate = old && task_is_active(&old->task) && !task_is_on_down_node(old) &&
							   !id_set_has(&round->victims, old->task.id)
						   ? round_candidate(round, old->task.node)
						   : NULL;
	if (!candidate)
		return false;
	placer_book(&run->placer, candidate, &old->task, old->profile, -1);
	struct candidate_node *freed = choose(run);
	placer_book(&run->placer, candidate, &old->task, old->profile, +1);
	if (!freed)
		return false;
	AUTO_FREE char *refusal = explain_refusal(&run->placer, freed);
	*ARRAY_ADD(&run->all->plan->desires) =
		(struct desire){ .task = old->task.id,
				 .desired = DESIRED_SHUTDOWN,
				 .message = xasprintf("%s: %s", explain_heading(REASON_STOPPED_FIRST), refusal),
				 .is_for_successor = true,
				 .reason = REASON_STOPPED_FIRST };
	struct task_note note = { .id = task->id,
				  .message = xstrdup("waits for the task that it replaces to exit"),
				  .nominated_node = freed->id };
	ARRAY_PUSH(&note.victims, old->task.id);
	scheduling_add_note(run->all, note, false);
	preempt_replace(&run->placer, candidate, old, freed, task);
	return true;
}

/* A container whose predecessor has stopped for it takes that one's place if it can, since its image is there. */
static struct candidate_node *stay_with_image(struct batch_run *run, const struct task *task,
					      struct candidate_node *best)
{
	struct round *round = &run->all->round;
	const struct task_info *old = state_task(round->state, task->replaces);
	if (!run->placer.batch.spec->container || run->only_node != 0 || task->replaces == 0 ||
	    (old && task_is_active(&old->task)))
		return best;
	struct candidate_node *left = round_candidate(round, task->left_node);
	return left && left != best && placer_is_as_good(&run->placer, left, best) ? left : best;
}

/* Finds or makes room for a task that has none held. Returns false if it has to wait. */
static bool place_anew(struct batch_run *run, const struct task *task)
{
	struct candidate_node *only = run->only_node != 0 ? round_candidate(&run->all->round, run->only_node) : NULL;
	if (run->only_node != 0 && !only)
		return false;
	bool is_known_not_to_fit = !only && run->why_nothing_fits;
	struct candidate_node *candidate = is_known_not_to_fit ? NULL : choose(run);
	if (candidate)
		bind(run, stay_with_image(run, task, candidate), task);
	return candidate || stop_predecessor(run, task) ||
	       (!is_known_not_to_fit && task_may_preempt(task) && preempt(run, task, only));
}

/* Returns why no node takes the task, and the code for that. */
static char *why_waiting(struct batch_run *run, const struct task *task, enum task_reason *ret_reason)
{
	char *message = explain_briefly(&run->placer, run->only_node, ret_reason);
	if (*ret_reason == REASON_NONE)
		message = scheduling_mention_hold(run->all, run->service, message);
	const struct state *state = run->all->round.state;
	const struct volume *home = volume_home(state, state_task(state, task->id));
	if (!home || *ret_reason == REASON_OVER_QUOTA)
		return message;
	AUTO_FREE char *refusal = message;
	*ret_reason = REASON_NONE;
	return text_shorten(volume_explain_wait(state, home, refusal), LONGEST_TASK_MESSAGE);
}

static void note_message(struct batch_run *run, uint64_t id, const char *message, enum task_reason reason)
{
	scheduling_add_note(
		run->all,
		(struct task_note){ .id = id, .message = message ? xstrdup(message) : NULL, .reason = (int)reason },
		true);
}

/* Gives a task a message of its own, unless it already has that message and code. */
static void note_own_message(struct batch_run *run, const struct task *task, const char *message,
			     enum task_reason reason)
{
	const struct state *state = run->all->round.state;
	if (task->nominated_node != 0 || !text_equal(message, task->message) ||
	    reason != task_reason(state, state_task(state, task->id)))
		note_message(run, task->id, message, reason);
}

/* Gives the service the batch's message, and clears the task's own, so that it shows the service's. */
static void note_shared_message(struct batch_run *run, const struct task *task)
{
	const struct service *service = &run->service->service;
	if (!run->has_noted_service && (!text_equal(run->why_nothing_fits, service->waiting_message) ||
					run->reason != service_waiting_reason(run->all->round.state, run->service)))
		note_message(run, service->id, run->why_nothing_fits, run->reason);
	run->has_noted_service = true;
	if (task->nominated_node != 0 || !text_is_empty(task->message))
		note_message(run, task->id, NULL, REASON_NONE);
}

static void note_waiting(struct batch_run *run, const struct task *task)
{
	if (run->only_node != 0) {
		enum task_reason reason;
		AUTO_FREE char *message = why_waiting(run, task, &reason);
		note_own_message(run, task, message, reason);
		return;
	}
	if (!run->why_nothing_fits)
		run->why_nothing_fits = why_waiting(run, task, &run->reason);
	if (run->placer.batch.task_has_own_refusals)
		note_own_message(run, task, run->why_nothing_fits, run->reason);
	else
		note_shared_message(run, task);
}

/* Nothing is evicted for this task, and no room held, since the stuck one may hold its things for ever. */
static bool place_beside_stuck(struct batch_run *run, const struct task *task, const struct task_info *stuck)
{
	bool is_barred = predecessor_bars_all_nodes(stuck);
	struct candidate_node *candidate = is_barred ? NULL : choose(run);
	if (candidate) {
		bind(run, candidate, task);
		return true;
	}
	enum task_reason ignored;
	AUTO_FREE char *refusal = is_barred ? NULL : why_waiting(run, task, &ignored);
	AUTO_FREE char *message = predecessor_explain_wait(stuck, refusal);
	note_own_message(run, task, message, REASON_NONE);
	return false;
}

/* Decides on a task that is due. Returns false if it is left waiting. */
static bool place(struct batch_run *run, const struct task_info *info)
{
	const struct task *task = &info->task;
	if (predecessor_has_returned(&run->placer, task, run->all->plan))
		return true;
	const struct task_info *stuck = predecessor_stuck(info);
	if (stuck)
		return place_beside_stuck(run, task, stuck);
	AUTO_FREE char *overlap = task->nominated_node == 0 ? writers_explain_wait(&run->writers, info) : NULL;
	if (overlap) {
		note_own_message(run, task, overlap, REASON_NONE);
		return false;
	}
	if ((task->nominated_node != 0 && keep_nomination(run, task)) || place_anew(run, task))
		return true;
	/* Of tasks that may go anywhere, the first stands for all. One that a rebalance moves still runs. */
	if (run->holds_sought < HOLDS_SOUGHT_A_BATCH && task_may_preempt(task)) {
		struct scheduling *all = run->all;
		struct claim claim = { run->service, &(task_array){ &info, 1 }, 1 };
		if (scheduling_may_hold(all, run->service) &&
		    hold_find(&all->sweep->hold, &all->round, &claim, &run->placer.checks))
			all->hold_stage = HOLD_IS_FOUND;
		run->holds_sought += run->only_node == 0 ? HOLDS_SOUGHT_A_BATCH : 1;
	}
	note_waiting(run, task);
	return false;
}

static void begin_task(struct batch_run *run, const struct task_info *task)
{
	if (!run->placer.batch.round) {
		placer_open(&run->placer, &run->all->round, task->profile);
		run->writers = writers_of(run->all->round.state, run->service);
	}
	run->only_node = task_only_node(run->all->round.state, task);
	if (placer_begin_task(&run->placer, task)) {
		free(TAKE(run->why_nothing_fits));
		run->has_nowhere_else = false;
	}
}

void batch_schedule(struct scheduling *all, const struct service_info *service, bool of_nominated)
{
	struct batch_run run = { all, service };
	const struct profile *profile = service_profile(service);
	bool is_admitted = of_nominated || sweep_admits(all->sweep, service->service.id);
	if (!is_admitted && !preempt_is_allowed(&all->round, &profile->spec))
		return;
	SERVICE_TASKS_EACH(info, service) {
		const struct task *task = &info->task;
		if (task->state != TASK_PENDING || info->profile != profile ||
		    (task->nominated_node != 0) != of_nominated || scheduling_is_full(all))
			continue;
		bool is_due = task->not_before_ms <= all->round.wall_ms,
		     holds_room = !is_due && preempt_is_allowed(&all->round, &profile->spec);
		if (is_due && (!is_admitted || (!of_nominated && fair_share_yields(&all->fair))))
			continue;
		if (is_due || holds_room)
			begin_task(&run, info);
		if (holds_room)
			hold_through_backoff(&run, task);
		if (!is_due) {
			all->wake_ms = MIN(all->wake_ms, task->not_before_ms);
			continue;
		}
		size_t checks = run.placer.checks, decisions = plan_size(all->plan);
		if (!place(&run, info)) {
			run.is_left_waiting = true;
			run.failed_checks += run.placer.checks - checks;
		} else if (plan_size(all->plan) > decisions) {
			all->checks += run.placer.checks - checks;
		}
	}
	/* A batch that the budget cut short does not count as unplaced, so that it goes on in the next round. */
	if (!of_nominated && is_admitted)
		all->checks += sweep_note(all->sweep, service->service.id,
					  run.is_left_waiting && !scheduling_is_full(all), run.failed_checks);
	placer_close(&run.placer);
	groupings_trim(&all->round);
	writers_clear(&run.writers);
	free(run.why_nothing_fits);
}
