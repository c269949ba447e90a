/* Warns where a deploy's `endpoint_mode: vip`, or a network's MTU, cannot be honoured. */
#pragma once

#include "store/state/state.h"

void endpoint_warnings_add(const struct state *state, const struct services_put *put, string_array *warnings);
