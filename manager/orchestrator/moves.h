/* A move replaces a serving task by a successor, for an update, a drain or a rebalance. A few run at a time. */
#pragma once

#include "manager/orchestrator/pass.h"

/* Ends a slot's move: stops the outgoing task once its successor has proven itself, or else cancels the successor. */
void moves_hand_over(const struct pass *pass, const struct slot *slot);
/* Begins as many moves as the policy allows, and gives the verdict on an update that is over. */
void moves_advance(const struct pass *pass, const slot_array *slots);
