/* A dry run of a deploy. It runs the real planner on a copy of the state, with agents that obey at once. It is pure. */
#pragma once

#include "proto/messages/explanation.h"
#include "store/state/state.h"

/* Describes what the deploy would change. Returns the error that the deploy itself would get, if any. */
int preview_deploy(const struct state *state, const struct services_put *put, uint64_t wall_ms, struct preview *ret,
		   struct error *err);
