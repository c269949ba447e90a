#include "agent/shim/reaper.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/shim/process.h"

int reaper_open_signals(void)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	signal(SIGCHLD, SIG_DFL);
	return signalfd(-1, &all, SFD_CLOEXEC);
}

bool reaper_has_exited(pid_t task)
{
	for (;;) {
		siginfo_t child = { 0 };
		if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) < 0 || child.si_pid == 0)
			return false;
		if (child.si_pid == task)
			return true;
		waitpid(child.si_pid, NULL, 0);
	}
}

static void kill_if_ours(void *data, const struct process *process)
{
	if (process->parent == getpid())
		kill(process->id.pid, SIGKILL);
}

/* As subreaper we inherit each generation when the one above dies, so nothing escapes by forking or by setsid. */
int reaper_kill_tree(pid_t task)
{
	int wait_status = 0;
	kill(-task, SIGKILL);
	kill(task, SIGKILL);
	waitpid(task, &wait_status, 0);
	for (pid_t reaped; (reaped = waitpid(-1, NULL, WNOHANG)) >= 0;) {
		if (reaped > 0)
			continue;
		processes_for_each(kill_if_ours, NULL);
		waitpid(-1, NULL, 0);
	}
	return wait_status;
}
