/* Between scenarios and states, so that `paddock simulate` asks the very scheduler that a manager runs. */
#pragma once

#include "proto/placement/scenario.h"
#include "store/state/state.h"

/* The time at which a scenario is judged. */
#define SCENARIO_WALL_MS FAILURE_WINDOW_MS

struct staged {
	struct state state;
	const struct profile *profile; /* of the task to place */
	uint64_t only;                 /* the one node that it may go to, or 0 */
};

/* Empties the scenario as it goes. The caller clears the state, also after a failure. */
int scenario_stage(struct scenario *scenario, struct staged *ret, struct error *err);
void scenario_capture(const struct state *state, const struct service_info *service, uint64_t only, uint64_t wall_ms,
		      struct scenario *ret);
