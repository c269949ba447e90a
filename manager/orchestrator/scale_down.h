/* Chooses which slots to remove when a service is scaled down, so that its spread and preferences still hold. */
#pragma once

#include "manager/orchestrator/slots.h"

/*
 * Moves up to `count` of `slots` to `victims`: first those without a task on a node, and then those in the fullest
 * domains and nodes.
 */
void scale_down_choose(const struct state *state, const struct profile *profile, slot_array *slots, size_t count,
		       slot_array *victims);
