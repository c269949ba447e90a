#include "agent/shim/exec.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/shim/process.h"
#include "agent/shim/reaper.h"
#include "agent/shim/start.h"

/* The `await` functions return false if the agent asks for the command to be killed, or dies. */
static bool await_signal(int signals)
{
	struct pollfd ready[] = { { signals, POLLIN }, { SHIM_FD_LIFELINE, POLLIN } };
	struct signalfd_siginfo received;
	if (poll(ready, 2, -1) < 0)
		return true;
	return !ready[1].revents && !(read(signals, &received, sizeof(received)) > 0 && received.ssi_signo == SIGTERM);
}

static bool await_exit(int signals, pid_t command)
{
	while (!reaper_has_exited(command))
		if (!await_signal(signals))
			return false;
	return true;
}

/*
 * Kills the process groups of the runtime's children. Inside a container, orphans go to its first process and not to
 * us, so we could not find them later.
 */
static void kill_group_of_child(void *command, const struct process *process)
{
	if (process->parent == *(pid_t *)command)
		kill(-process->id.pid, SIGKILL);
}

/* Reads and removes the file in which the runtime has left the command's pid. Returns 0 if there is none. */
static pid_t take_pid(const struct shim_args *args)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/%s", args_next(args, ARG_DIRECTORY, NULL),
		 args_next(args, ARG_PID_FILE, NULL));
	pid_t pid = pid_file_read(path);
	unlink(path);
	return pid;
}

/* Waits for the runtime alone, without reaping: a quick command may exit first, and its status must stay to be read. */
static bool await_runtime(int signals, pid_t runtime, siginfo_t *ret)
{
	while (waitid(P_PID, (id_t)runtime, ret, WEXITED | WNOHANG | WNOWAIT) == 0 && ret->si_pid == 0)
		if (!await_signal(signals))
			return false;
	return true;
}

/* Follows a command that the runtime starts and leaves to us. What that leaves in the background stays running. */
static int supervise_detached(const struct shim_args *args, int signals, pid_t runtime)
{
	siginfo_t ended = { 0 };
	bool has_started =
		await_runtime(signals, runtime, &ended) && ended.si_code == CLD_EXITED && ended.si_status == 0;
	pid_t command = take_pid(args), self = getpid();
	int ending = 0;
	if (!has_started || command <= 0) {
		processes_for_each(kill_group_of_child, &runtime);
		processes_for_each(kill_group_of_child, &self);
		return exit_code_of(reaper_kill_tree(runtime)) ?: EXIT_NOT_STARTED;
	}
	if (!await_exit(signals, command) || waitpid(command, &ending, 0) < 0)
		ending = reaper_kill_tree(command);
	return exit_code_of(ending);
}

int exec_supervise(const struct shim_args *args)
{
	struct shim_status status = { 0 };
	int signals = reaper_open_signals();
	if (signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
	    !task_start(args, ARG_COMMAND, (int[]){ STDOUT_FILENO, STDERR_FILENO }, &status)) {
		dprintf(STDERR_FILENO, "%s\n", *status.reason ? status.reason : "cannot prepare its shim");
		return EXIT_NOT_STARTED;
	}
	close(STDIN_FILENO); /* so that the writer learns when the command has closed it */
	if (args_next(args, ARG_PID_FILE, NULL))
		return supervise_detached(args, signals, status.task.pid);
	if (!await_exit(signals, status.task.pid))
		processes_for_each(kill_group_of_child, &status.task.pid);
	return exit_code_of(reaper_kill_tree(status.task.pid));
}
