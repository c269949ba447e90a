/* Notices tasks that cannot be killed, such as one that waits for a dead disk, and reports them. */
#pragma once

#include "agent/task/runner.h"

/* The step function of the search. */
uint64_t stuck_step(struct runner *runner);
/* Finds the tasks that were not told to stop, and whose own process is dead or dying. Call it now and then. */
void stuck_find_exited(struct runner *runner);
