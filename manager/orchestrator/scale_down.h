#pragma once

#include "manager/orchestrator/slots.h"

/* Moves up to `count` of `slots` to `victims`: those without a task on a node, then from where the service is thickest.
 */
void scale_down_choose(const struct state *state, const struct profile *profile, slot_array *slots, size_t count,
		       slot_array *victims);
