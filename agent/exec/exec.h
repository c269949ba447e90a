/* A command run beside a task, with its cgroup, cookie, namespaces, user and environment. It ends with the task. */
#pragma once

#include "agent/task/runner.h"

struct exec {
	struct local_task *task; /* NULL once it has ended */
	int exit_code;
	pid_t shim;
	int lifeline;
	struct watch *shim_watch;
	bool is_released;
};

struct exec_command {
	const string_array *command;
	int fds[3];           /* its standard streams; 0 is /dev/null */
	const char *terminal; /* the value of TERM, if they are one */
};

int exec_start(struct runner *runner, struct local_task *task, const struct exec_command *wanted, struct exec **ret,
	       struct error *err);
/* It has ended only when all that it started is gone. */
bool exec_has_ended(const struct exec *exec);
void exec_kill(struct exec *exec);
/* Kills it, and frees it once it has ended. Takes NULL. */
void exec_release(struct exec **exec);
