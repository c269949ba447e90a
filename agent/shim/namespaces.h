/*
 * Gives a task its own host name, secrets, configs and, for a container, root file system. The shim holds these
 * namespaces, so they last exactly as long as it does, and an exec joins ones that the task cannot have replaced.
 */
#pragma once

#include "agent/shim/args.h"

/* Makes the namespaces that the arguments ask for. On failure it sets the status's reason. */
bool namespaces_make(const struct shim_args *args, struct shim_status *status);
/* Removes the directory that ARG_REMOVE named. Does nothing for "". */
void documents_remove(const char *directory);
