/* The restart policy. An attempt is used only when a task ends by itself, not by a lost node, a drain or an update. */
#pragma once

#include "proto/model/service.h"
#include "proto/model/task.h"

/* After this many failures in a row, a wait for the service fails, although restarts go on. */
#define HOPELESS_STREAK 3

#define RESTARTED_ON_REQUEST "restarted on request"

/* Returns the policy in effect. For a job, `any` means `on-failure`. */
struct restart_policy restart_policy_of(const struct service *service);
/* Whether the task ended without being told to, and not through its node's fault. */
bool task_ended_by_itself(const struct task *task);
/* Whether it ended by itself before it had served for PROVEN_AFTER_MS. */
bool task_ended_on_trial(const struct task *task);
/* Whether it is the next run of a periodic task that succeeded, and has yet to be placed. */
bool task_awaits_period(const struct task *task);
/* Whether the policy restarts a task that ended by itself. */
bool restart_is_due(const struct restart_policy *policy, const struct task *ended);
/* Hands the slot's history from `previous` to `next`, and sets its back-off if one is due. */
void restart_carry_over(const struct restart_policy *policy, const struct task *previous, struct task *next);
