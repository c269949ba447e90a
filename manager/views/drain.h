/* Reports how far the drain of a node has come, for clients that wait on it. */
#pragma once

#include "proto/messages/views.h"
#include "store/state/state.h"

struct progress drain_progress(const struct state *state, uint64_t id);
