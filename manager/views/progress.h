/* How far a change has come, for those who wait on it. */
#pragma once

#include "proto/messages/views.h"
#include "store/state/state.h"

uint32_t service_wanted(const struct state *state, const struct service_info *service);
uint32_t service_completed(const struct service_info *service);
/* Towards `version`, or with 0 towards whatever the service is now meant to be. */
struct progress service_progress(const struct state *state, uint64_t id, uint32_t version);
struct progress drain_progress(const struct state *state, uint64_t id);
