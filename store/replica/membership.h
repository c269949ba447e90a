/* Keeps Raft's configuration in line with the managers that the state lists. */
#pragma once

#include "store/raft/consensus.h"
#include "store/state/state.h"

/* Makes at most one change, and returns whether it did. Only a leader with nothing in flight may call it. */
bool membership_step(struct consensus *consensus, const struct state *state);
/* Whether a manager that was removed is still a member in Raft, and so is still sent the log. */
bool membership_has_leavers(struct consensus *consensus, const struct state *state);
