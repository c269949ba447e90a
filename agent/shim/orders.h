/* Reading the agent's orders. */
#pragma once

#include <stddef.h>

#include "agent/shim/contract.h"

struct orders {
	const char *items;
	size_t size;
};

bool orders_open(struct orders *ret);
void orders_close(struct orders *orders);
long long orders_number(const struct orders *orders, enum order kind, long long fallback);

/* The value of the first item of a kind after `previous`, which may be NULL. */
const char *next_order(const struct orders *orders, enum order kind, const char *previous);

#define EACH_ORDER(value, kind) for (const char *value = NULL; (value = next_order(orders, kind, value));)
