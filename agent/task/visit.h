/* A command run beside a task, with its cgroup, cookie, namespaces, user and environment. It ends with the task. */
#pragma once

#include "agent/task/runner.h"

struct visit {
	struct local_task *task; /* NULL once it has ended */
	int exit_code;
	pid_t shim;
	int lifeline;
	struct watch *shim_watch;
	bool is_released;
};

struct visit_plan {
	const string_array *command;
	int fds[3];           /* its standard streams; 0 is /dev/null */
	const char *terminal; /* the value of TERM, if they are one */
};

int visit_start(struct runner *runner, struct local_task *task, const struct visit_plan *plan, struct visit **ret,
		struct error *err);
/* It has ended only when all that it started is gone. */
bool visit_has_ended(const struct visit *visit);
void visit_kill(struct visit *visit);
/* Kills it, and frees it once it has ended. Takes NULL. */
void visit_release(struct visit **visit);
