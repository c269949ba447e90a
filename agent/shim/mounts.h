/*
 * Gets a container's volumes and bind mounts ready, in the shim's mount namespace. Any of that may hang on a server
 * that does not answer, so it is done by a child that can be left behind.
 */
#pragma once

#include "agent/shim/args.h"

/*
 * Returns once all are ready, one has failed or timed out, or SIGTERM has come on `signals`. On success, the status's
 * reason may hold a warning.
 */
bool mounts_prepare(const struct shim_args *args, int signals, struct shim_status *status);
