/* The runtime only sets a container up. Its first process then comes to us as an orphan, and is a task like any other.
 */
#pragma once

#include "agent/shim/args.h"

/* As `task_start`. `errors` is the other end of outputs[1]. */
bool container_start(const struct shim_args *args, const int outputs[2], int errors, struct shim_status *status);
