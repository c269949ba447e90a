/* Picks a node, and CPUs on it, for each waiting task. Pure: the same state and time give the same plan. */
#pragma once

#include "store/state/commands.h"

/* Returns the wall time at which to run again even if nothing changes, or UINT64_MAX. */
uint64_t schedule(const struct state *state, uint64_t wall_ms, struct plan *plan);
