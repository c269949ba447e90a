/* What a deploy would do: it is carried out on a copy of the state, by the real planner and agents that obey at once.
 * Pure. */
#pragma once

#include "proto/messages/explanation.h"
#include "store/state/state.h"

/*  Fails as the deploy itself would. */
int preview_deploy(const struct state *state, const struct services_put *put, uint64_t wall_ms, struct preview *ret,
		   struct error *err);
