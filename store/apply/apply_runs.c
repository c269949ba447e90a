/*
 * The runs of scheduled jobs. The leader works out when one is due, since that takes a time zone's file. Each step
 * names the state that it was planned from, so a time is handled once, whoever leads.
 */
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "store/apply/apply.h"

enum { LATE_AFTER_MS = 10000 };

static void start_run(const struct applying *applying, struct job_run *run)
{
	run->number++;
	run->started_ms = applying->now_ms;
	run->ended_ms = 0;
	run->failed = 0;
}

void apply_schedule(struct applying *applying, struct service *service, const struct schedule *before)
{
	const struct schedule *schedule = service_current(service)->spec.schedule;
	struct job_run *run = &service->run;
	if (!schedule) {
		if (job_run_is_open(run))
			run->ended_ms = applying->now_ms;
		return;
	}
	if (!before || !text_equal(before->cron, schedule->cron) || !text_equal(before->timezone, schedule->timezone))
		run->handled_ms = MAX(run->handled_ms, applying->now_ms);
}

void apply_run_now(struct applying *applying, struct service_info *info)
{
	struct service *service = &info->service;
	if (!service_current(service)->spec.schedule)
		return;
	start_run(applying, &service->run);
	apply_event(applying, EVENT_OF_RUN, service->name, "run %u starts, on request", service->run.number);
	tables_service_changed(applying->state, info);
}

static void start_due_run(struct applying *applying, struct service *service, const struct run_step *step)
{
	start_run(applying, &service->run);
	uint64_t late_ms = step->now_ms - MIN(step->due_ms, step->now_ms);
	if (late_ms < LATE_AFTER_MS)
		apply_event(applying, EVENT_OF_RUN, service->name, "run %u starts", service->run.number);
	else
		apply_event(applying, EVENT_OF_RUN, service->name,
			    "run %u starts %s late, for all that were due since %s", service->run.number,
			    duration_text(late_ms - late_ms % 1000).text, time_text(step->due_ms).text);
}

/* A run has no such task if the job has no replicas, or if it is global and no node suits it. */
static bool has_completed_task(const struct service_info *info)
{
	SERVICE_TASKS_EACH(task, info)
		if (task->task.run == info->service.run.number && task->task.state == TASK_COMPLETE)
			return true;
	return false;
}

static void end_run(struct applying *applying, struct service_info *info, uint32_t failed)
{
	struct service *service = &info->service;
	service->run.ended_ms = applying->now_ms;
	service->run.failed = failed;
	if (failed == 0 && !has_completed_task(info))
		apply_event(applying, EVENT_OF_RUN, service->name, "run %u ends, but none of its tasks has completed",
			    service->run.number);
	else if (failed == 0)
		apply_event(applying, EVENT_OF_RUN, service->name, "run %u is complete", service->run.number);
	else
		apply_event(applying, EVENT_OF_RUN, service->name, "run %u failed in %u slot%s", service->run.number,
			    failed, plural(failed));
}

void apply_run_step(struct applying *applying, struct run_step *step)
{
	struct service_info *info = state_service(applying->state, step->service);
	if (!info || info->service.removed || !service_current(&info->service)->spec.schedule)
		return;
	struct service *service = &info->service;
	struct job_run *run = &service->run;
	if (run->number != step->number || run->handled_ms != step->handled_ms)
		return;
	run->handled_ms = MAX(run->handled_ms, step->now_ms);
	if (step->action == RUN_START) {
		start_due_run(applying, service, step);
	} else if (step->action == RUN_SKIP) {
		apply_event(applying, EVENT_OF_RUN, service->name, "a run is skipped, since the last one goes on");
	} else if (step->action == RUN_END) {
		end_run(applying, info, step->failed);
	} else {
		free(run->fault);
		run->fault = TAKE(step->fault);
		if (run->fault)
			apply_event(applying, "service", service->name, "its schedule is stopped: %s", run->fault);
	}
	tables_service_changed(applying->state, info);
}
