/* The restart policy. Only a task's own ending is an attempt: losing a node, a drain and an update are free. */
#pragma once

#include "proto/model/service.h"
#include "proto/model/task.h"

/* For a job, `any` means `on-failure`. */
/* After so many failures in a row, nobody waits for the next attempt. */
#define HOPELESS_STREAK 3

struct restart_policy restart_policy_of(const struct service *service);
/* Ended without being told to, and not through its node's fault. */
bool task_ended_by_itself(const struct task *task);
/* By itself, and before it had proven itself. */
bool task_ended_on_trial(const struct task *task);
/* For such a task. */
bool restart_is_due(const struct restart_policy *policy, const struct task *ended);
/* Hands the slot's history from `previous` to `next`, and sets its back-off if one is due. */
void restart_carry_over(const struct restart_policy *policy, const struct task *previous, struct task *next);
