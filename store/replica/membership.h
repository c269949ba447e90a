#pragma once

#include "store/raft/consensus.h"
#include "store/state/state.h"

/* Takes at most one step to bring Raft's members in line with the state's managers. For an idle leader. */
bool membership_step(struct consensus *consensus, const struct state *state);
