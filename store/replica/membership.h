/* Keeps Raft's configuration in line with the managers that the state lists. */
#pragma once

#include "store/raft/consensus.h"
#include "store/state/state.h"

/* Makes at most one change, and returns whether it did. Only a leader with nothing in flight may call it. */
bool membership_step(struct consensus *consensus, const struct state *state);
