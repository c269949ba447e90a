#include "manager/orchestrator/restart.h"

#include "manager/orchestrator/orchestrator.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

enum { STEADY_AFTER_MS = 10000, LEAST_BACKOFF_MS = 100, MOST_DOUBLINGS = 16 };
/* Successes back off only far enough that they cannot keep the cluster busy. */
enum { MOST_BACKOFF_AFTER_SUCCESS_MS = 1000 };

struct restart_policy restart_policy_of(const struct service *service)
{
	struct restart_policy policy = service_current(service)->spec.restart;
	if (mode_is_job(service->mode) && policy.condition == RESTART_ANY)
		policy.condition = RESTART_ON_FAILURE;
	return policy;
}

bool task_ended_by_itself(const struct task *task)
{
	return task->desired == DESIRED_RUNNING && (task->state == TASK_COMPLETE || task_has_failed(task));
}

bool task_ended_on_trial(const struct task *task)
{
	return task_ended_by_itself(task) && (task->ready_ms == 0 || task->ended_ms < task->ready_ms + PROVEN_AFTER_MS);
}

/* Every other task that has a restart delay has a streak too. */
bool task_awaits_period(const struct task *task)
{
	return task->state == TASK_PENDING && task->not_before_ms != 0 && task->streak == 0;
}

/*
 * Whether an attempt is within the window. That is measured from the task's end and not from now, so that a slot that
 * was given up stays so.
 */
static bool attempt_counts(const struct restart_policy *policy, const struct task *task, uint64_t attempt_ms)
{
	return attempt_ms + policy->window_ms > task->ended_ms;
}

bool restart_is_due(const struct restart_policy *policy, const struct task *ended)
{
	if (policy->condition == RESTART_NONE ||
	    (policy->condition == RESTART_ON_FAILURE && ended->state == TASK_COMPLETE))
		return false;
	uint32_t attempts = policy->window_ms == 0 ? ended->attempts : 0;
	ARRAY_EACH(attempt_ms, &ended->attempts_ms)
		attempts += attempt_counts(policy, ended, *attempt_ms);
	return policy->max_attempts == 0 || attempts < policy->max_attempts;
}

static uint64_t backoff_ms(const struct restart_policy *policy, uint32_t streak, bool has_succeeded)
{
	if (streak <= 1)
		return policy->delay_ms;
	uint64_t doubled = MAX(policy->delay_ms, LEAST_BACKOFF_MS) << MIN(streak - 1, MOST_DOUBLINGS);
	return MIN(doubled,
		   MAX(policy->delay_ms, has_succeeded ? MOST_BACKOFF_AFTER_SUCCESS_MS : LONG_RESTART_DELAY_MS));
}

void restart_carry_over(const struct restart_policy *policy, const struct task *previous, struct task *next)
{
	if (previous->version != next->version || previous->run != next->run)
		return;
	next->attempts = previous->attempts;
	ARRAY_EACH(attempt_ms, &previous->attempts_ms)
		if (attempt_counts(policy, previous, *attempt_ms))
			ARRAY_PUSH(&next->attempts_ms, *attempt_ms);
	next->attempts += previous->fault == REASON_STUCK && !task_has_ended(previous);
	if (!task_ended_by_itself(previous))
		return;
	next->attempts++;
	if (policy->max_attempts > 0 && policy->window_ms > 0)
		ARRAY_PUSH(&next->attempts_ms, previous->ended_ms);
	bool was_steady = previous->ready_ms != 0 && previous->ended_ms >= previous->ready_ms + STEADY_AFTER_MS;
	bool has_succeeded = previous->state == TASK_COMPLETE;
	next->streak = has_succeeded && restart_is_periodic(policy) ? 0 : was_steady ? 1 : previous->streak + 1;
	uint64_t wait_ms = backoff_ms(policy, next->streak, has_succeeded);
	next->not_before_ms = previous->ended_ms + wait_ms;
	next->message = xasprintf("restarts %s after the last task's end: %s", duration_text(wait_ms).text,
				  text_or(previous->message, enum_name(task_state_names, previous->state)));
}
