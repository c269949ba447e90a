#include "manager/views/restarts.h"

#include "manager/orchestrator/restart.h"
#include "manager/orchestrator/slots.h"
#include "proto/base/text.h"
#include "store/state/lookup.h"

static struct progress waiting(const char *stage, const char *detail)
{
	return (struct progress){ .phase = PROGRESS_WAITING,
				  .message = xasprintf("%s%s%s", stage, detail ? ": " : "", text_or(detail, "")) };
}

static struct progress failed(const char *what, const char *why)
{
	return (struct progress){ .phase = PROGRESS_FAILED,
				  .message = xasprintf("%s: %s", what, text_or(why, "it ended")) };
}

static struct progress done(char *message)
{
	return (struct progress){ .phase = PROGRESS_DONE, .message = message, .done = 1 };
}

static struct progress of_successor(const struct slot *slot)
{
	const struct task_info *newest = slot->newest;
	const struct task *task = &newest->task;
	/* A task with a restart delay follows a successor that has ended by itself. */
	const struct task *tried =
		task->not_before_ms != 0 && slot->count > 1 ? &slot->tasks[slot->count - 2]->task : task;
	if (task_has_failed(tried) || (tried == task && task->streak > 0))
		return failed("the new task did not stay up", tried->message);
	if (tried->state == TASK_COMPLETE || task_awaits_period(task))
		return done(xstrdup("complete"));
	if (task->state == TASK_PENDING)
		return waiting("the new task waits", task_message(newest));
	if (!task_is_serving(newest))
		return waiting("the new task is starting", task->health ? task->health->output : task->message);
	if (slot->outgoing || slot->stopping)
		return waiting("the new task runs, and the old one has yet to stop", NULL);
	if (mode_is_job(newest->service->service.mode))
		return waiting("the new task has yet to complete", NULL);
	return done(xasprintf("running on %s", newest->node->node.name));
}

static struct progress given_up(const struct task *old)
{
	const char *why = "its restart was cancelled";
	ARRAY_EACH(event, &old->events)
		why = text_after(event->message, NOT_RESTARTED) ?: why;
	return (struct progress){ .phase = PROGRESS_FAILED, .message = xasprintf("it runs on, since %s", why) };
}

/* `old` is NULL if its record is gone. */
static struct progress of_slot(const struct slot *slot, const struct task_info *old)
{
	const struct task *newest = &slot->newest->task;
	if (!slot->live)
		return failed("it has no successor", "its slot was removed");
	if (old && old->task.restart_asked_ms == 0)
		return given_up(&old->task);
	if (!old || (slot->newest != old && newest->created_ms >= old->task.restart_asked_ms))
		return of_successor(slot);
	return waiting(task_is_active(&old->task) ? "waits for its turn" : "stopping", NULL);
}

struct progress restart_progress(const struct state *state, uint64_t id, const char *slot_name)
{
	struct task_info *named;
	struct error gone;
	struct progress progress;
	if (lookup_task(state, text_or(slot_name, ""), &named, &gone) < 0) {
		progress = failed("it has no successor", "its slot was removed");
	} else {
		AUTO(slots_clear) struct slots slots = slots_of(named->service);
		progress =
			of_slot(slots_find(&slots, named->task.slot, named->task.pinned_node), state_task(state, id));
	}
	progress.id = id;
	progress.total = 1;
	return progress;
}
