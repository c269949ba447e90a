/* Applies core-scheduling cookies to the runner's tasks, and reports them in their statuses. */
#pragma once

#include "agent/task/runner.h"

/*
 * Calls `start` so that the process it starts inherits the task's cookie. Fails without calling it if the task requires
 * a cookie and cannot have one.
 */
int task_cookies_run(struct runner *runner, struct local_task *task, void (*start)(void *data), void *data,
		     struct error *err);
/* Corrects the cookie of every thread that has a wrong one, and updates the tasks' statuses. */
void task_cookies_reconcile(struct runner *runner, process_array *processes);
