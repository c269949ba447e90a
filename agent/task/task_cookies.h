/* The runner's tasks as members of cookie groups. */
#pragma once

#include "agent/task/runner.h"

/* Calls `start` so that what it starts has the task's cookie. Fails, without calling it, if the task must have one and
 * cannot. */
int task_cookies_run(struct runner *runner, struct local_task *task, void (*start)(void *data), void *data,
		     struct error *err);
/* Checks every thread against the kernel, puts right what differs, and updates the tasks' statuses. */
void task_cookies_reconcile(struct runner *runner, process_array *processes);
