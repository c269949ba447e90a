/* From the agent's orders to the task's first instruction. */
#pragma once

#include "agent/shim/contract.h"

struct orders {
	const char *items;
	size_t size;
};

bool orders_open(struct orders *ret);
void orders_close(struct orders *orders);
long long orders_number(const struct orders *orders, enum order kind, long long fallback);

/* Forks and executes the task, with `outputs` as its 1 and 2. Sets the status's task, or its reason on failure. */
bool task_start(const struct orders *orders, const int outputs[2], struct shim_status *status);
