/* Reads the arguments that the agent passes to a shim through SHIM_FD_ARGS. */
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

/* Returns the value of the next argument of this kind after `previous`, or of the first if that is NULL. */
const char *args_next(const struct shim_args *args, enum shim_arg kind, const char *previous);

#define ARGS_EACH(value, kind) for (const char *value = NULL; (value = args_next(args, kind, value));)
