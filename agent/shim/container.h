/*
 * Starts a container. The OCI runtime only sets it up and exits. The container's first process then becomes the shim's
 * child, and is supervised like any other task.
 */
#pragma once

#include "agent/shim/args.h"

/* Works like `task_start`. The runtime reports a failure to read_ends[1], and a terminal replaces read_ends[0]. */
bool container_start(const struct shim_args *args, const int outputs[2], const int read_ends[2],
		     struct shim_status *status);
