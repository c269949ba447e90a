/* Reading the agent's orders. */
#pragma once

#include <stddef.h>

#include "agent/shim/contract.h"

struct shim_args {
	const char *items;
	size_t size;
};

bool args_open(struct shim_args *ret);
void args_close(struct shim_args *args);
long long args_number(const struct shim_args *args, enum shim_arg kind, long long fallback);

/* The value of the first item of a kind after `previous`, which may be NULL. */
const char *args_next(const struct shim_args *args, enum shim_arg kind, const char *previous);

#define ARGS_EACH(value, kind) for (const char *value = NULL; (value = args_next(args, kind, value));)
