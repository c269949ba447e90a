/* Forks a task, sets up its cgroups, namespaces, user and limits, and executes its command. */
#pragma once

#include "agent/shim/args.h"

/* The size of an affinity mask. */
enum { MOST_CPUS = 8192 };

/*
 * Runs the command in the arguments of `kind`, with `outputs` as its standard output and error. Sets the status's task,
 * or its reason on failure.
 */
bool task_start(const struct shim_args *args, enum shim_arg kind, const int outputs[2], struct shim_status *status);
