/*
 * An exec is a command that runs inside a task, with its cgroup, cookie, namespaces, user and environment, but off
 * its exclusive CPUs. It has a shim of its own, and ends with the task at the latest. Health checks and `ctl task exec`
 * both use it.
 */
#pragma once

#include "agent/task/runner.h"

struct exec {
	struct local_task *task; /* NULL once it has ended */
	int exit_code;
	pid_t shim;
	/* A pipe to the shim, which kills the command when we close it or die. */
	int lifeline;
	struct watch *shim_watch;
	bool is_released;
};

struct exec_command {
	const string_array *command;
	int fds[3];                      /* standard input, output and error; 0 means /dev/null */
	const char *terminal;            /* the value of TERM if they are a terminal, and else NULL */
	struct exec_overrides overrides; /* borrowed */
	const struct copy_request *copy; /* in place of the command, or NULL */
};

int exec_start(struct runner *runner, struct local_task *task, const struct exec_command *wanted, struct exec **ret,
	       struct error *err);
/* Whether its shim has exited. In a container, what the command left in the background may still run. */
bool exec_has_ended(const struct exec *exec);
void exec_kill(struct exec *exec);
/* Kills the exec, frees it once it has ended, and sets `*exec` to NULL. Does nothing if that is NULL already. */
void exec_release(struct exec **exec);
