#include "agent/shim/start.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/shim/attributes.h"
#include "agent/shim/process.h"

static int reasons_fd;

__attribute__((noreturn)) static void give_up(const char *action, const char *object)
{
	dprintf(reasons_fd, "cannot %s %.300s: %s", action, object, strerror(errno));
	_exit(127);
}

/* Allocates a list with room for a pointer to every argument, and a final NULL. */
static void *list_for(const struct shim_args *args)
{
	void *list = calloc(args->size / 2 + 1, sizeof(char *));
	if (!list)
		give_up("allocate", "memory");
	return list;
}

static char **strings_of(const struct shim_args *args, enum shim_arg kind)
{
	char **list = list_for(args), **end = list;
	ARGS_EACH(value, kind)
		*end++ = (char *)value;
	return list;
}

/* Returns 0 or an errno. */
static int move_to_cgroup(const char *entry_file, pid_t pid)
{
	int fd = open(entry_file, O_WRONLY | O_CLOEXEC);
	int failure = fd < 0 || dprintf(fd, "%d", pid) < 0 ? errno : 0;
	if (fd >= 0)
		close(fd);
	return failure;
}

/*
 * A process that moves itself into an idle cgroup can be starved there while it holds the lock on all cgroups, which
 * the agent needs. So on v2 it sends the shim a NUL, and the shim moves it. On v1 that would take a slow, machine-wide
 * lock that moving oneself does not.
 */
static int enter_cgroup(const char *entry_file)
{
	int failure = EPIPE;
	if (strcmp(basename(entry_file), "cgroup.procs") != 0)
		return move_to_cgroup(entry_file, 0);
	if (write(reasons_fd, "", 1) == 1)
		(void)!read(reasons_fd, &failure, sizeof(failure));
	return failure;
}

static void isolate(const struct shim_args *args)
{
	ARGS_EACH(path, ARG_CGROUP)
		if ((errno = enter_cgroup(path)) != 0)
			give_up("enter the cgroup", path);
	/* Always set the affinity, even to all CPUs. Since Linux 6.2, an inherited one goes on narrowing the cpuset. */
	cpu_set_t mask[MOST_CPUS / CPU_SETSIZE];
	memset(mask, args_next(args, ARG_CPU, NULL) ? 0 : 0xff, sizeof(mask));
	ARGS_EACH(cpu, ARG_CPU)
		CPU_SET_S(strtoul(cpu, NULL, 10), sizeof(mask), mask);
	if (sched_setaffinity(0, sizeof(mask), mask) < 0)
		give_up("move to", "its CPUs");
}

static void join_namespaces(const struct shim_args *args)
{
	ARGS_EACH(path, ARG_JOIN) {
		int fd = open(path, O_RDONLY | O_CLOEXEC);
		if (fd < 0 || setns(fd, 0) < 0)
			give_up("enter the namespace", path);
	}
}

static void bind_memory(const struct shim_args *args)
{
	enum { MOST_NODES = 1024 };
	unsigned long mask[MOST_NODES / LONG_BIT] = { 0 };
	ARGS_EACH(node, ARG_MEMORY_NODE) {
		unsigned long index = strtoul(node, NULL, 10) % MOST_NODES;
		mask[index / LONG_BIT] |= 1UL << index % LONG_BIT;
	}
	/* The kernel reads one bit fewer than it is told. */
	if (args_next(args, ARG_MEMORY_NODE, NULL) && syscall(SYS_set_mempolicy, MPOL_BIND, mask, MOST_NODES + 1) < 0)
		give_up("bind", "its memory");
}

static void drop_privileges(const struct shim_args *args)
{
	const char *user = args_next(args, ARG_UID, NULL);
	if (!user)
		return;
	gid_t *groups = list_for(args);
	size_t count = 0;
	ARGS_EACH(group, ARG_EXTRA_GID)
		groups[count++] = (gid_t)strtoul(group, NULL, 10);
	uid_t uid = (uid_t)args_number(args, ARG_UID, -1);
	gid_t gid = (gid_t)args_number(args, ARG_GID, -1);
	/* Give the user the output pipes, since opening /dev/stdout reopens the pipe, which only its owner may do. */
	if (fchown(STDOUT_FILENO, uid, gid) < 0 || fchown(STDERR_FILENO, uid, gid) < 0 ||
	    setgroups(count, groups) < 0 || setgid(gid) < 0 || setuid(uid) < 0)
		give_up("become user", user);
	free(groups);
}

static void reset_file_limit(const struct shim_args *args)
{
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = (rlim_t)args_number(args, ARG_OPEN_FILES, (long long)files.rlim_cur);
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

/* These may need the privileges that are about to be dropped. */
static void take_attributes(const struct shim_args *args)
{
	reset_file_limit(args);
	ARGS_EACH(limit, ARG_LIMIT)
		if (!limit_take(limit))
			give_up("set", "its ulimits");
	if (!short_slice_take(args))
		give_up("take", "its time slice");
	/* For a container this process is only the runtime. */
	if (!args_next(args, ARG_OVERLAY, NULL) && !realtime_give(args, 0))
		give_up("take", "its real-time policy");
	if (!capabilities_keep(args))
		give_up("keep", "its capabilities");
}

static void reset_signals(void)
{
	/* posix_spawn leaves libc's two internal signals ignored, and libc refuses to reset those. All zeros is
	 * SIG_DFL. */
	for (int number = 1; number < NSIG; number++)
		syscall(SYS_rt_sigaction, number, (unsigned long[8]){ 0 }, NULL, NSIG / CHAR_BIT);
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

__attribute__((noreturn)) static void become_task(const struct shim_args *args, enum shim_arg kind,
						  const int outputs[2])
{
	if (setsid() < 0 || dup2(outputs[0], STDOUT_FILENO) < 0 || dup2(outputs[1], STDERR_FILENO) < 0)
		give_up("set up", "its output");
	if (args_next(args, ARG_TERMINAL, NULL) && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
		give_up("set up", "its terminal");
	if (!oom_score_take(args))
		give_up("set", "its oom_score_adj");
	isolate(args);
	join_namespaces(args);
	bind_memory(args);
	take_attributes(args);
	drop_privileges(args);
	if (!capabilities_hand_down(args))
		give_up("keep", "its capabilities");
	const char *directory = args_next(args, ARG_DIRECTORY, NULL);
	if (directory && chdir(directory) < 0)
		give_up("enter the working directory", directory);
	reset_signals();
	umask(022);
	char **arguments = strings_of(args, kind);
	environ = strings_of(args, ARG_ENVIRONMENT); /* execvp searches the task's own PATH */
	const char *program = arguments[0] ? arguments[0] : "";
	execvp(program, arguments);
	give_up("run", program);
}

bool task_start(const struct shim_args *args, enum shim_arg kind, const int outputs[2], struct shim_status *status)
{
	int reasons[2];
	pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, reasons) == 0 ? fork() : -1;
	if (child < 0) {
		snprintf(status->reason, sizeof(status->reason), "cannot fork: %s", strerror(errno));
		return false;
	}
	if (child == 0) {
		close(reasons[0]);
		reasons_fd = reasons[1];
		become_task(args, kind, outputs);
	}
	close(reasons[1]);
	ssize_t size;
	while ((size = read(reasons[0], status->reason, sizeof(status->reason) - 1)) > 0 && !*status->reason) {
		int failure = move_to_cgroup(args_next(args, ARG_CGROUP, NULL), child);
		send(reasons[0], &failure, sizeof(failure), MSG_NOSIGNAL);
	}
	close(reasons[0]);
	if (size > 0) {
		waitpid(child, NULL, 0);
		return false;
	}
	struct process started = { .id.pid = child };
	process_read(child, &started);
	status->task = started.id;
	return true;
}
