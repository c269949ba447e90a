/* Running a task's health check, by Docker's rules. */
#pragma once

#include "agent/task/runner.h"

/* Call it after every round of events, until the task has ended. Returns as `runner_step` does. */
uint64_t health_step(struct runner *runner, struct local_task *task);
