/* depends_on, which orders only a service's first start. */
#pragma once

#include "store/state/state.h"

/* The first that it still waits for, or NULL. */
const struct dependency *dependency_unmet(const struct state *state, const struct service_info *service);
/* How many slots a service is to fill. */
uint32_t service_slots(const struct state *state, const struct service_info *service);
/* How many tasks that walks. */
size_t dependency_records(const struct state *state, const struct service_info *service);
