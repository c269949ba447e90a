/* The shim's other job: a health check or an exec, which leaves nothing behind. */
#pragma once

#include "agent/shim/orders.h"

/* Returns the command's exit status as a shell would give it. */
int visitor_run(const struct orders *orders);
