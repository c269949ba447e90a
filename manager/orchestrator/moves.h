/* Putting successors in the place of tasks that serve, a few at a time: for an update, a drain or a rebalance. */
#pragma once

#include "manager/orchestrator/pass.h"

/* For a slot with an outgoing task: stops that once its successor has proven itself, or else calls the successor off.
 */
void moves_hand_over(const struct pass *pass, const struct slot *slot);
/* Begins as many moves as the policy allows, and judges an update that is over. */
void moves_advance(const struct pass *pass, const slot_array *slots);
