/* Says where a request's `endpoint_mode: vip` cannot be honoured. It is pure. */
#pragma once

#include "store/state/state.h"

void endpoint_warnings_add(const struct state *state, const struct services_put *put, string_array *warnings);
