/* Decides which tasks a service should have. Pure: state and time in, a plan out. */
#pragma once

#include "store/apply/plan.h"

/* A plan stops growing here, so that no entry holds up Raft for long. Applying it brings the service up again. */
#define PLAN_SLICE 4096
#define NEVER UINT64_MAX
#define WHEN_OTHERS_CHANGE (NEVER - 1)
/* An update trusts a new task only after this long, so that one that dies at once does not cost every old one. */
#define PROVEN_AFTER_MS 1000

/* Returns the wall time at which to look at the service again even if nothing changes, or one of those two. */
uint64_t orchestrate(const struct state *state, const struct service_info *service, uint64_t wall_ms,
		     struct plan *plan);
bool plan_has_room(const struct state *state, const struct plan *plan);
