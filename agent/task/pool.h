#pragma once

#include "agent/task/runner.h"

/*
 * Recomputes the shared pool, and moves the shared tasks onto it. The agent and its shims go to the reserved
 * CPUs, or else along with them.
 */
void pool_update(struct runner *runner);
