#include "tools/paddock/children.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/log.h"

static sigset_t awaited_signals(void)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGCHLD);
	return signals;
}

void children_begin(void)
{
	sigset_t signals = awaited_signals();
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

void children_start(struct children *children, const char *name, const char *const *arguments, const char *token,
		    hwloc_const_bitmap_t cpus)
{
	AUTO_FREE char *program = program_beside_us("paddock");
	AUTO_ARRAY ARRAY(const char *) words = { 0 };
	ARRAY_PUSH(&words, program);
	for (; *arguments; arguments++)
		ARRAY_PUSH(&words, *arguments);
	const char *last[] = { "--log-format", children->log_format, "--log-level", children->log_level, NULL };
	for (size_t i = 0; i < COUNT_OF(last); i++)
		ARRAY_PUSH(&words, last[i]);
	pid_t pid = fork();
	if (pid < 0)
		log_fatal("cannot start %s: %s", name, strerror(errno));
	if (pid > 0) {
		log_debug("started %s as process %d", name, pid);
		*ARRAY_ADD(&children->all) = (struct child){ xstrdup(name), pid };
		return;
	}
	/* Leave the terminal's session, so that Ctrl-C reaches only the parent, which then stops its children. */
	setsid();
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	sigset_t signals = awaited_signals();
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
	setenv("PADDOCK_TOKEN", token ? token : "", 1);
	unsetenv("NOTIFY_SOCKET"); /* only the parent tells systemd that it is ready */
	if (cpus)
		cpuset_bind_thread(0, cpus);
	execv(program, (char *const *)words.items);
	log_fatal("cannot run %s: %s", program, strerror(errno));
}

static const struct child *reap(struct children *children)
{
	ARRAY_EACH(child, &children->all) {
		if (child->pid != 0 && waitpid(child->pid, NULL, WNOHANG) != 0) {
			child->pid = 0;
			return child;
		}
	}
	return NULL;
}

const struct child *children_wait(struct children *children, unsigned ms)
{
	const struct child *exited = reap(children);
	if (exited)
		return exited;
	sigset_t signals = awaited_signals();
	int number = sigtimedwait(&signals, NULL, &(struct timespec){ ms / 1000, ms % 1000 * 1000000L });
	children->interrupted |= number > 0 && number != SIGCHLD;
	return reap(children);
}

size_t children_running(const struct children *children)
{
	size_t running = 0;
	ARRAY_EACH(child, &children->all)
		running += child->pid != 0;
	return running;
}

void children_finish(struct children *children, int signal)
{
	ARRAY_EACH(child, &children->all) {
		if (child->pid != 0 && signal != 0) {
			kill(child->pid, SIGCONT);
			kill(child->pid, signal);
		}
	}
	ARRAY_EACH(child, &children->all) {
		if (child->pid != 0)
			waitpid(child->pid, NULL, 0);
		free(child->name);
	}
	array_clear(&children->all);
}
