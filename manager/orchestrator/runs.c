#include "manager/orchestrator/runs.h"

#include "proto/base/text.h"

enum { RETRY_FAULT_MS = 60000 };

static struct run_step *add_step(const struct pass *pass, enum run_action action)
{
	struct run_step *step = ARRAY_ADD(&pass->plan->run_steps);
	*step = (struct run_step){ .service = pass->service->id,
				   .action = (int)action,
				   .number = pass->service->run.number,
				   .handled_ms = pass->service->run.handled_ms };
	return step;
}

/* A task that cannot be killed, or whose node is down, may never end, and must not stop the schedule. */
static bool has_live_task(const struct pass *pass)
{
	ARRAY_EACH(task, &pass->slots.tasks)
		if (!task_has_ended(&(*task)->task) && !task_is_stuck(&(*task)->task) && !task_is_on_down_node(*task))
			return true;
	return false;
}

bool runs_start_if_due(const struct pass *pass)
{
	const struct schedule *schedule = pass->current->spec.schedule;
	const struct job_run *run = &pass->service->run;
	uint64_t due_ms = NEVER;
	struct error why = { "" };
	if (schedule_next(schedule, run->handled_ms, &due_ms, &why) < 0)
		pass_has_reached(pass, pass->wall_ms + RETRY_FAULT_MS);
	if (!text_equal(why.message, run->fault)) {
		add_step(pass, RUN_FAULT)->fault = *why.message ? xstrdup(why.message) : NULL;
		return true;
	}
	if (!pass_has_reached(pass, due_ms))
		return false;
	bool skips = schedule->overlap == OVERLAP_SKIP && has_live_task(pass);
	struct run_step *step = add_step(pass, skips ? RUN_SKIP : RUN_START);
	step->due_ms = due_ms;
	step->now_ms = pass->wall_ms;
	return true;
}

void runs_end_if_over(const struct pass *pass)
{
	if (!job_run_is_open(&pass->service->run) || has_live_task(pass))
		return;
	struct run_step *step = add_step(pass, RUN_END);
	ARRAY_EACH(slot, &pass->slots.all)
		step->failed += slot->live && task_is_current(slot->head) && slot->head->task.state != TASK_COMPLETE;
}
