#include "agent/shim/exec.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/shim/process.h"
#include "agent/shim/reaper.h"
#include "agent/shim/start.h"

enum { EXIT_NOT_STARTED = 127 };

/* Waits for the command to exit. Returns false if the agent asks for it to be killed, or dies. */
static bool await_exit(int signals, pid_t command)
{
	while (!reaper_has_exited(command)) {
		struct pollfd ready[] = { { signals, POLLIN }, { SHIM_FD_LIFELINE, POLLIN } };
		struct signalfd_siginfo received;
		if (poll(ready, 2, -1) < 0)
			continue;
		if (ready[1].revents ||
		    (read(signals, &received, sizeof(received)) > 0 && received.ssi_signo == SIGTERM))
			return false;
	}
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
	if (!await_exit(signals, status.task.pid))
		processes_for_each(kill_group_of_child, &status.task.pid);
	int ending = reaper_kill_tree(status.task.pid);
	return WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending);
}
