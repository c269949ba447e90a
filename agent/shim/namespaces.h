/*
 * What a task sees that the host does not: its host name, secrets, configs and a container's root. The shim holds these
 * namespaces, so they last exactly as long as it does, and a visit joins ones that the task cannot have swapped.
 */
#pragma once

#include "agent/shim/args.h"

/* Sets the status's reason on failure. */
bool namespaces_make(const struct shim_args *args, struct shim_status *status);
/* Removes the directory of an ORDER_REMOVE. Takes "". */
void documents_remove(const char *directory);
