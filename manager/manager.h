/* The manager daemon: a libuv shell around the replica and the planner. */
#pragma once

#include "manager/bootstrap/options.h"

/* Returns only if it cannot start. */
int manager_run(const struct manager_options *options, struct error *err);
