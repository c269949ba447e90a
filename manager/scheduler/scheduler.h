/* Picks a node, and CPUs on it, for each waiting task. Pure: the same inputs give the same plan. */
#pragma once

#include "manager/scheduler/sweep.h"
#include "store/apply/plan.h"

/* Returns the wall time at which to run again even if nothing changes, or UINT64_MAX. */
uint64_t schedule(const struct state *state, struct sweep *sweep, uint64_t wall_ms, struct plan *plan);
