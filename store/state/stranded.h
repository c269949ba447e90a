/*
 * Tasks on nodes that are down. Often only the agent is away, and they still run. So such a task is kept until a
 * stand-in for it is bound elsewhere, and is sent traffic until that one, or a later task of its slot, has started.
 */
#pragma once

#include "store/state/state.h"

/* Whether the task was made to take the slot of one on a down node, and not by an update, a drain or a rebalance. */
bool task_is_stand_in(const struct task *task);
/* Whether clients are to be sent to the task. An agent must itself skip those on a node that does not answer. */
bool task_may_answer(const struct task_info *task);
/* Call it when a task has been added or has changed. */
void stranded_follow_task(struct state *state, struct task_info *task);
