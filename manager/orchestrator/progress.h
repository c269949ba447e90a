/* How far a change has come, for those who wait on it. Nothing waits on a node that is down. */
#pragma once

#include "proto/model/views.h"
#include "store/state/state.h"

struct progress service_progress(const struct state *state, uint64_t service);
struct progress drain_progress(const struct state *state, uint64_t node);
/* Its replicas, or for a global service the nodes that it should be running on. */
uint32_t service_wanted(const struct state *state, const struct service_info *service);
