/* The fewest moves that even a service out, by the order in which its tasks would be placed. */
#pragma once

#include "store/apply/plan.h"

int rebalance_plan(const struct state *state, const struct service_info *service, uint64_t wall_ms,
		   struct rebalance *ret, struct error *err);
