/* Evaluates `depends_on`, which delays only a service's first start. */
#pragma once

#include "store/state/state.h"

/* Returns the first dependency that the service still waits for, or NULL. */
const struct dependency *dependency_unmet(const struct state *state, const struct service_info *service);
/* Counts the slots that a service is to fill. */
uint32_t service_slots(const struct state *state, const struct service_info *service);
/* Counts the task records that dependency_unmet() walks, for the planner's budget. */
size_t dependency_records(const struct state *state, const struct service_info *service);
