/* Running a task's health check, by Docker's rules. */
#pragma once

#include "agent/task/runner.h"

/* The step function of one task's health check. Call it until the task has ended. */
uint64_t health_step(struct runner *runner, struct local_task *task);
