/*
 * Starts a container. The OCI runtime only sets it up and exits. The container's first process then becomes the shim's
 * child, and is supervised like any other task.
 */
#pragma once

#include "agent/shim/args.h"

/* Works like `task_start`. `errors` is the read end of outputs[1], where the runtime reports a failure. */
bool container_start(const struct shim_args *args, const int outputs[2], int errors, struct shim_status *status);
