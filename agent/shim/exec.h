/* The shim's second use: running a health check or `ctl task exec`, and killing whatever that leaves behind. */
#pragma once

#include "agent/shim/args.h"

/* Returns the command's exit status as a shell would give it. */
int exec_supervise(const struct shim_args *args);
