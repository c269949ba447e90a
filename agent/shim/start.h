/* From the agent's orders to the task's first instruction. */
#pragma once

#include "agent/shim/args.h"

/* Forks and executes the items of `kind`, with `outputs` as its 1 and 2. Sets the status's task, or its reason on
 * failure. */
bool task_start(const struct shim_args *args, enum shim_arg kind, const int outputs[2], struct shim_status *status);
