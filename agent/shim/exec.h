/* The shim's other job: a health check or an exec, which leaves nothing behind. */
#pragma once

#include "agent/shim/args.h"

/* Returns the command's exit status as a shell would give it. */
int exec_supervise(const struct shim_args *args);
