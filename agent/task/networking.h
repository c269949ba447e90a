/* Where a task's life meets its network. */
#pragma once

#include "agent/launch/launch.h"
#include "agent/task/runner.h"

/* Detaches those that the agent has no record of. */
void networking_open(struct runner *runner);
/* Fills in the launch's network, which borrows from `sandbox`. */
int networking_attach(struct runner *runner, struct launch *launch, struct sandbox *sandbox, struct error *err);
/* Stops a task that has finished leaving, and detaches one that has ended. Returns as `runner_step` does. */
uint64_t networking_step(struct runner *runner, struct local_task *task);
