/*
 * Counts pending tasks by why they wait, without walking them all. A service's pending tasks share one reason, except
 * for the few that have a delay, a node or a volume of their own. Those are remembered as they appear. It is pure, and
 * a zeroed `struct waits` is ready for use.
 */
#pragma once

#include "manager/views/reasons.h"

struct waits {
	struct special_task *special;
};

void waits_task_changed(struct waits *waits, const struct task_info *task);
/* Rebuilds it for a state whose changes were not observed, such as one from a snapshot. */
void waits_start_over(struct waits *waits, const struct state *state);
void waits_count(const struct waits *waits, const struct state *state, uint64_t wall_ms, uint64_t ret[WAIT_REASONS]);
