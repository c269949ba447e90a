/*
 * Why tasks wait, without a look at each. A service's waiting tasks share one reason, but for the few that have a
 * delay, a node or a volume of their own; those are remembered as they appear. Pure. Zero remembers none.
 */
#pragma once

#include "store/state/state.h"

enum wait_reason {
	WAIT_QUEUED,
	WAIT_RESTART_DELAY,
	WAIT_ROOM_HELD,
	WAIT_VOLUME,
	WAIT_NO_NODE_FITS,
	WAIT_NEVER_FITS,
	WAIT_REASONS
};
extern const struct enum_name wait_reason_names[];

struct waits {
	struct special_task *special;
};

void waits_task_changed(struct waits *waits, const struct task_info *task);
/* For a state that came about unobserved. */
void waits_start_over(struct waits *waits, const struct state *state);
void waits_count(const struct waits *waits, const struct state *state, uint64_t wall_ms, uint64_t ret[WAIT_REASONS]);
