#include "manager/views/progress.h"

#include "manager/orchestrator/dependencies.h"
#include "manager/orchestrator/gangs.h"
#include "manager/orchestrator/orchestrator.h"
#include "manager/orchestrator/restart.h"
#include "manager/orchestrator/slots.h"
#include "manager/scheduler/explain.h"
#include "manager/scheduler/gang_fit.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/placement/suitability.h"

enum { RUN_AWAITED_MS = 60 * 1000 };

static bool suits(const struct service_info *service, const struct node_info *node)
{
	return node && node_suits(service_profile(service), &node->node);
}

uint32_t service_wanted(const struct state *state, const struct service_info *service)
{
	uint32_t wanted = service_slots(state, service);
	if (mode_is_global(service->service.mode))
		SERVICE_TASKS_EACH(task, service)
			wanted += task_is_serving(task) && !suits(service, task->node);
	return wanted;
}

bool task_counts_as_completed(const struct task_info *task)
{
	return task->task.state == TASK_COMPLETE && task->task.desired == DESIRED_RUNNING && task_is_current(task);
}

uint32_t service_completed(const struct service_info *service)
{
	const struct service_version *current = service_current(&service->service);
	uint32_t completed = 0;
	ARRAY_EACH(each, &service->completions)
		if (current->spec.schedule ? each->run == service->service.run.number
					   : each->version == current->number)
			completed += each->count;
	return completed;
}

/* Whether the task has the right core-scheduling cookie. A new group reaches it a moment after the commit. */
static bool has_its_cookie(const struct state *state, const struct task_info *task)
{
	const struct node_description *machine = &task->node->node.description;
	if (machine->core_sched != COOKIES_SUPPORTED || machine->simulated)
		return true;
	SCOPED(effective_qos, qos);
	task_effective_qos(state, task, &qos);
	return cookie_groups_equal(&qos.group,
				   task->task.cookie ? &task->task.cookie->group : &(struct cookie_group){ 0 });
}

struct tally {
	const struct state *state;
	struct restart_policy restart;
	uint64_t since_ms; /* as for service_progress_since() */
	bool is_job;
	bool takes_any_version; /* an update is paused, so tasks of older versions count too */
	uint32_t slots, running, finished, outdated, moving, stopping, stopped_first;
	uint32_t unplaced; /* pending, and the scheduler has found no room */
	const char *hopeless, *why_stopped_first;
	const struct task_info *waiting; /* the first pending task that has a message */
	const struct task_info *starting;
	const struct task_info *fetching; /* one that runs on while its node fetches the new image */
	const struct task_info *warned;
};

/* Whether the task before the slot's newest was placed after that time. Its record may have been trimmed. */
static bool was_tried_since(const struct slot *slot, uint64_t since_ms)
{
	return (slot->count > 1 ? slot->tasks[slot->count - 2]->task.assigned_ms : slot->newest->task.created_ms) >
	       since_ms;
}

/* Returns why it is no use to wait longer for the slot's newest task, or NULL. */
static const char *hopeless_because(const struct tally *tally, const struct slot *slot)
{
	const struct task *newest = &slot->newest->task;
	if (!task_is_current(slot->newest) || task_is_serving(slot->newest) || tally->since_ms == NEVER)
		return NULL;
	bool is_last = task_ended_by_itself(newest) && !restart_is_due(&tally->restart, newest);
	if (is_last && task_has_failed(newest))
		return text_or(newest->message, "it failed");
	if (is_last && slot->newest != slot->head && newest->streak > 0)
		return "a new task exits before it can take over";
	if (newest->state != TASK_PENDING || (tally->is_job && tally->restart.max_attempts > 0))
		return NULL;
	if (!tally->is_job && newest->streak > 0 && newest->not_before_ms > newest->created_ms + LONG_RESTART_DELAY_MS)
		return text_or(task_message(slot->newest), "it failed");
	if (tally->since_ms != 0 && !was_tried_since(slot, tally->since_ms))
		return NULL;
	if (slot->count > 1 && newest->streak > 0 && slot->tasks[slot->count - 2]->task.state == TASK_REJECTED)
		return text_or(slot->tasks[slot->count - 2]->task.message, "it cannot be started");
	/* A job counts all its failures, however long each task ran. */
	uint32_t failures = tally->is_job ? newest->attempts : newest->streak;
	return failures >= HOPELESS_STREAK ? text_or(task_message(slot->newest), "it keeps failing") : NULL;
}

const char *slot_why_hopeless(const struct state *state, const struct slot *slot)
{
	struct tally tally = { state, restart_policy_of(&slot->newest->service->service) };
	return hopeless_because(&tally, slot);
}

static void count_stop_first(struct tally *tally, const struct task_info *head)
{
	const struct task_info *before = task_is_current(head) ? state_task(tally->state, head->task.replaces) : NULL;
	if (before && task_reason(tally->state, before) == REASON_STOPPED_FIRST &&
	    head->task.created_ms >= service_current(&head->service->service)->created_ms) {
		tally->stopped_first++;
		tally->why_stopped_first = explain_details(REASON_STOPPED_FIRST, text_or(before->task.message, ""));
	}
}

static void count_slot(struct tally *tally, const struct slot *slot)
{
	const struct task_info *head = slot->head;
	const struct task *task = &head->task;
	tally->slots++;
	tally->unplaced += task->state == TASK_PENDING && task->nominated_node == 0 && task->not_before_ms == 0 &&
			   task_is_current(head) && task_message(head);
	tally->moving += task_is_current(head) && (slot->outgoing ? task_is_current(slot->outgoing)
								  : task->moves_to != 0 && task_is_serving(head));
	if (task_is_serving(head) &&
	    (tally->takes_any_version || (task_is_current(head) && has_its_cookie(tally->state, head))))
		tally->running++;
	else if (task_is_serving(head))
		tally->outdated++;
	else if (task_is_current(head) && task_ended_by_itself(task) && task->state == TASK_COMPLETE)
		tally->finished += !restart_is_due(&tally->restart, task);
	else if (task_is_current(head) && task_awaits_period(task))
		tally->finished++;
	else if (task->state == TASK_PENDING && !tally->waiting)
		tally->waiting = task_message(head) ? head : NULL;
	else if (task_is_active(task) && task->state > TASK_ASSIGNED)
		tally->starting = head;
	tally->outdated += slot->outgoing && !task_is_current(slot->outgoing);
	if (task_is_serving(head) && task->fetch && task->fetch->state == FETCH_RUNNING)
		tally->fetching = head;
	count_stop_first(tally, head);
	if (task_is_serving(head) && task_is_current(head) && !text_is_empty(task->message))
		tally->warned = head;
	if (!tally->hopeless && (slot->newest == head || !task_is_current(head)))
		tally->hopeless = hopeless_because(tally, slot);
}

void progress_write_starting(const struct task_info *info, struct buffer *text)
{
	const struct task *task = &info->task;
	AUTO_FREE char *name = task_name(info);
	if (task->fault != REASON_NONE)
		buffer_printf(text, "; %s: %.200s", name, text_or(task->message, ""));
	else if (task->health && !task->health->passed)
		buffer_printf(text, "; %s is not healthy yet: %.200s", name, task->health->output);
	else if (task->state == TASK_STARTING)
		buffer_printf(text, "; %s has yet to pass its health check", name);
	else
		buffer_printf(text, "; %s: %s", name, text_or(task->message, "preparing"));
}

static char *describe(const struct tally *tally, uint32_t wanted)
{
	struct buffer text = { 0 };
	if (tally->is_job)
		buffer_printf(&text, "%u of %u complete", tally->finished, wanted);
	else
		buffer_printf(&text, "%u of %u running", tally->running, wanted);
	if (tally->is_job ? tally->running > 0 : tally->finished > 0)
		buffer_printf(&text, ", %u %s", tally->is_job ? tally->running : tally->finished,
			      tally->is_job ? "running" : "complete");
	if (tally->outdated > 0)
		buffer_printf(&text, ", %u yet to be updated", tally->outdated);
	if (tally->moving > 0)
		buffer_printf(&text, ", %u yet to move", tally->moving);
	if (tally->stopping > 0)
		buffer_printf(&text, ", %u stopping", tally->stopping);
	if (tally->stopped_first > 0)
		buffer_printf(&text, "; %u went stop-first, blocked by the old task: %s", tally->stopped_first,
			      tally->why_stopped_first);
	if (tally->hopeless || tally->waiting)
		buffer_printf(&text, "; %s", tally->hopeless ?: task_message(tally->waiting));
	else if (tally->starting)
		progress_write_starting(tally->starting, &text);
	else if (tally->fetching)
		buffer_printf(&text, "; %s is %s", tally->fetching->node->node.name,
			      text_or(tally->fetching->task.fetch->message, "asking for the image"));
	else if (tally->warned)
		progress_write_starting(tally->warned, &text);
	return buffer_take_text(&text);
}

static struct progress stopping_progress(uint64_t id, uint32_t left, const char *when_done)
{
	if (left == 0)
		return (struct progress){ id, PROGRESS_DONE, xstrdup(when_done) };
	return (struct progress){ id, PROGRESS_WAITING, xasprintf("%u task%s to stop", left, plural(left)) };
}

static struct progress removal_progress(uint64_t id, const struct service_info *service)
{
	uint32_t left = 0;
	if (service)
		SERVICE_TASKS_EACH(task, service)
			left += !task_has_ended(&task->task) && !task_is_on_down_node(task);
	struct progress progress = stopping_progress(id, left, "no tasks left");
	if (left > 0 && service->stuck.count > 0) {
		AUTO_FREE char *plain = progress.message;
		progress.message =
			xasprintf("%s; one on %s cannot be killed", plain, service->stuck.items[0]->node->node.name);
	}
	return progress;
}

static void count_slots(const struct service_info *service, struct tally *tally)
{
	AUTO(slots_clear) struct slots slots = slots_of(service);
	ARRAY_EACH(slot, &slots.all) {
		const struct task_info *head = slot->head;
		tally->stopping += slot->stopping;
		if (slot->live &&
		    (head->task.pinned_node == 0 || suits(service, state_node(tally->state, head->task.pinned_node))))
			count_slot(tally, slot);
		else if (task_is_serving(head) && !task_is_current(head) &&
			 !node_is_selected(service_profile(service), &head->node->node))
			tally->stopping++; /* the orchestrator is about to stop it */
	}
	/* Check again that it can never fit, since a larger node may have joined after the scheduler said so. */
	if (!tally->hopeless && tally->waiting && task_reason(tally->state, tally->waiting) == REASON_NEVER_FITS &&
	    (service->gang_key ? gang_is_beyond_cluster(tally->state, service)
			       : explain_is_beyond_every_node(tally->state, &service_profile(service)->spec)))
		tally->hopeless = task_message(tally->waiting);
}

/* Counts the members that found no room, if their gang has a `min` and runs without them. A job needs them all. */
static uint32_t spare_members(const struct tally *tally, const struct service_info *service)
{
	if (!service->gang_key || tally->is_job || tally->unplaced == 0)
		return 0;
	AUTO(gang_survey_clear) struct gang_survey gang;
	gang_survey(tally->state, service, &gang);
	return gang.terms->min > 0 && gang_is_running(&gang) ? tally->unplaced : 0;
}

/*
 * Judges progress by the tasks alone. It reports no failure while an update runs, since the update's policy decides
 * that.
 */
static struct progress convergence(const struct state *state, const struct service_info *info, uint64_t since_ms)
{
	const struct service *service = &info->service;
	struct tally tally = { .state = state,
			       .restart = restart_policy_of(service),
			       .since_ms = since_ms,
			       .is_job = mode_is_job(service->mode),
			       .takes_any_version = service->rollout.state == ROLLOUT_PAUSED };
	count_slots(info, &tally);
	uint32_t wanted = service_slots(state, info), good = tally.finished + (tally.is_job ? 0 : tally.running);
	bool is_done = tally.slots == wanted && good + spare_members(&tally, info) == wanted &&
		       tally.stopping + tally.moving + tally.outdated == 0;
	/* Hopeless slots are no failure while there are too many slots, because scaling down removes those first. */
	bool has_failed = tally.hopeless && tally.slots <= wanted && service->rollout.state != ROLLOUT_UPDATING;
	return (struct progress){ .id = service->id,
				  .phase = is_done      ? PROGRESS_DONE
					   : has_failed ? PROGRESS_FAILED
							: PROGRESS_WAITING,
				  .message = describe(&tally, wanted),
				  .done = good,
				  .total = wanted };
}

/* Replaces the phase and the message. It takes ownership of `message`, which may quote the old one. */
static struct progress restate(struct progress progress, enum progress_phase phase, char *message)
{
	free(progress.message);
	progress.phase = (int)phase;
	progress.message = message;
	return progress;
}

static struct progress after_another_version(const struct service *service, uint32_t version, struct progress progress)
{
	const struct service_version *current = service_current(service);
	const struct rollout *rollout = &service->rollout;
	if (current->number != version + 1 || !rollout->is_rollback || !rollout->message)
		return restate(progress, PROGRESS_FAILED,
			       xasprintf("someone else made version %u before version %u was rolled out",
					 current->number, version));
	if (rollout->state == ROLLOUT_PAUSED)
		return restate(progress, PROGRESS_FAILED,
			       xasprintf("the rollback to version %u failed too, and is paused: %s", current->copy_of,
					 rollout->message));
	if (progress.phase == PROGRESS_WAITING && (rollout->state == ROLLOUT_UPDATING || !service->waiting_message))
		return restate(progress, PROGRESS_WAITING,
			       xasprintf("rolling back, %s; %s", progress.message, rollout->message));
	return restate(progress, PROGRESS_FAILED,
		       xasprintf("rolled back to version %u: %s", current->copy_of, rollout->message));
}

static struct progress towards_version(const struct service *service, uint64_t since_ms, struct progress progress)
{
	const struct rollout *rollout = &service->rollout;
	const char *what = rollout->is_rollback ? "rollback" : "update";
	if (rollout->state == ROLLOUT_PAUSED)
		return restate(progress, PROGRESS_FAILED, xasprintf("the %s is paused: %s", what, rollout->message));
	if (service_current(service)->verdict == VERDICT_FAILED && progress.phase != PROGRESS_DONE && since_ms == 0)
		return restate(progress, PROGRESS_FAILED,
			       xasprintf("the %s went on through %u failure%s: %s", what, rollout->failures,
					 plural(rollout->failures), rollout->message));
	if (rollout->state == ROLLOUT_UPDATING && progress.phase == PROGRESS_DONE)
		return restate(progress, PROGRESS_WAITING,
			       xasprintf("%s; watching them for %s", progress.message,
					 duration_text(rollout->policy.monitor_ms).text));
	return progress;
}

/* Reports a wait for a dependency. It fails if the service at the end of the chain can never meet its condition. */
static struct progress behind_dependency(const struct state *state, const struct dependency *unmet, uint64_t since_ms,
					 struct progress progress)
{
	static const char *const conditions[] = {
		[ON_STARTED] = "start", [ON_HEALTHY] = "be healthy", [ON_COMPLETED] = "complete"
	};
	const struct dependency *last = unmet, *next = NULL;
	size_t steps_left = HASH_COUNT(state->services);
	while (steps_left-- > 0 && (next = dependency_unmet(state, state_service_named(state, last->service))))
		last = next;
	SCOPED(progress, other);
	other = convergence(state, state_service_named(state, last->service), since_ms);
	bool has_ended = other.phase == PROGRESS_DONE && other.total > 0 && other.done == other.total &&
			 last->condition != ON_COMPLETED;
	AUTO_FREE char *waits = xasprintf("waits for %s to %s", unmet->service, conditions[unmet->condition]);
	if (other.phase != PROGRESS_FAILED && !has_ended)
		return restate(progress, PROGRESS_WAITING, TAKE(waits));
	return restate(progress, PROGRESS_FAILED,
		       xasprintf("%s, and %s has %s: %s", waits, last->service, has_ended ? "ended" : "failed",
				 other.message));
}

/*
 * Nobody waits for a run of a scheduled job, except for one that `--force` has asked for. Soon after its end, that one
 * no longer counts either, or its failure would fail every deploy until the next run.
 */
static struct progress on_schedule(const struct service *service, struct progress progress)
{
	const struct service_version *current = service_current(service);
	bool was_asked_for = current->forced && service->run.started_ms == current->created_ms;
	bool has_just_ended =
		progress.phase != PROGRESS_WAITING && clock_wall_ms() < service->run.ended_ms + RUN_AWAITED_MS;
	if (was_asked_for && (job_run_is_open(&service->run) || has_just_ended))
		return progress;
	uint64_t next_ms;
	struct error why;
	if (schedule_next(current->spec.schedule, service->run.handled_ms, &next_ms, &why) < 0)
		return restate(progress, PROGRESS_FAILED, xstrdup(why.message));
	return restate(progress, PROGRESS_DONE,
		       xasprintf("next run at %.19sZ%s", time_text(next_ms).text,
				 service->run.failed > 0 ? "; the last run failed" : ""));
}

/* Whether a task still waits although the room that `service make-room` held for it has been given up. */
static bool has_lost_room(const struct state *state, const struct service *service)
{
	ARRAY_EACH(id, &service->room_made_for) {
		const struct task_info *task = state_task(state, *id);
		if (task && task->task.state == TASK_PENDING && task->task.nominated_node == 0)
			return true;
	}
	return false;
}

struct progress service_progress(const struct state *state, uint64_t id, uint32_t version)
{
	return service_progress_since(state, id, version, 0);
}

struct progress service_progress_since(const struct state *state, uint64_t id, uint32_t version, uint64_t since_ms)
{
	const struct service_info *info = state_service(state, id);
	if (!info || info->service.removed) {
		struct progress progress = removal_progress(id, info);
		return version != 0 ? restate(progress, PROGRESS_FAILED, xstrdup("someone removed it")) : progress;
	}
	const struct service *service = &info->service;
	struct progress progress = convergence(state, info, since_ms);
	const struct dependency *unmet = dependency_unmet(state, info);
	const char *warning =
		version == service_current(service)->number ? service_current(service)->image_warning : NULL;
	progress.warning = warning ? xstrdup(warning) : NULL;
	if (version != 0 && version != service_current(service)->number)
		return after_another_version(service, version, progress);
	if (service_current(service)->spec.schedule)
		return on_schedule(service, progress);
	const struct task_info *failed =
		progress.phase == PROGRESS_WAITING && since_ms != NEVER ? gang_failed_member(state, info) : NULL;
	AUTO_FREE char *member = failed && failed->service != info ? task_name(failed) : NULL;
	if (member)
		return restate(progress, PROGRESS_FAILED,
			       xasprintf("its gang cannot go on, since %s is not restarted: %s", member,
					 text_or(failed->task.message, "it ended")));
	if (unmet && progress.total > 0)
		return behind_dependency(state, unmet, since_ms, progress);
	if (progress.phase == PROGRESS_WAITING && has_lost_room(state, service))
		return restate(progress, PROGRESS_FAILED,
			       xasprintf("a move was given up, or the room was taken: %s", progress.message));
	if (service->move_failure && progress.phase == PROGRESS_DONE)
		return restate(progress, PROGRESS_FAILED, xstrdup(service->move_failure));
	return version != 0 ? towards_version(service, since_ms, progress) : progress;
}
