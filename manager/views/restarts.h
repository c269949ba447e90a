/* Reports how far `task restart` has come. */
#pragma once

#include "proto/messages/views.h"
#include "store/state/state.h"

/* It takes the slot's name beside the task's id, since the task's record may be trimmed once it has ended. */
struct progress restart_progress(const struct state *state, uint64_t id, const char *slot_name);
