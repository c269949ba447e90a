#include "agent/shim/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/shim/mount_steps.h"

enum { MOUNT_TIMEOUT_S = 30 };

static bool is_socket_path(const char *path)
{
	const char *suffix = strrchr(path, '.');
	return suffix && (strcmp(suffix, ".sock") == 0 || strcmp(suffix, ".socket") == 0);
}

static void make_directories(const char *path)
{
	char step[4096];
	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		snprintf(step, sizeof(step), "%.*s", (int)(end - path), path);
		if (access(step, F_OK) < 0 && mkdir(step, 0755) < 0 && errno != EEXIST)
			step_fail("cannot make %.200s: %m", step);
	}
}

static void check_host_path(const char *const fields[MOUNT_FIELDS])
{
	const char *source = fields[MOUNT_SOURCE], *target = fields[MOUNT_TARGET];
	step_tell(STEP_TIMED, "cannot mount %.200s", source);
	struct stat status;
	if (stat(source, &status) == 0)
		return;
	if (errno != ENOENT)
		step_fail("cannot mount %.200s: %m", source);
	if (!*fields[MOUNT_CREATES])
		step_fail("this node has no %.150s to mount at %.150s", source, target);
	/* A directory in a socket's place would also keep its server from starting. */
	if (is_socket_path(source))
		step_fail("this node has no socket %.150s to mount at %.150s", source, target);
	make_directories(source);
	step_tell(STEP_WARNING, "%.200s was missing on its node, and was made as an empty directory", source);
}

__attribute__((noreturn)) static void prepare_all(const struct shim_args *args, int steps)
{
	/* If this process is left behind, it must not look like a live shim. */
	close(SHIM_FD_DIRECTORY);
	close(SHIM_FD_STARTED);
	steps_begin(steps);
	umask(022);
	if (setpgid(0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		step_fail("cannot prepare its mounts: %m");
	for (const char *value = NULL; (value = args_next(args, ARG_MOUNT, value));) {
		const char *fields[MOUNT_FIELDS] = { value };
		for (size_t i = 1; i < MOUNT_FIELDS; i++)
			fields[i] = value = args_next(args, ARG_MOUNT, value);
		if (*fields[MOUNT_PLACE])
			volume_prepare(fields, args_next(args, ARG_DIRECTORY, NULL));
		else
			check_host_path(fields);
	}
	step_tell(STEP_DONE, "done");
	_exit(0);
}

static bool is_stopped(int signals)
{
	struct signalfd_siginfo received;
	return read(signals, &received, sizeof(received)) > 0 && received.ssi_signo == SIGTERM;
}

static bool fail(struct shim_status *status, const char *sentence, const char *ending)
{
	snprintf(status->reason, sizeof(status->reason), "%.*s%s", (int)(sizeof(status->reason) - 1 - strlen(ending)),
		 sentence, ending);
	return false;
}

static bool follow(int steps, int signals, struct shim_status *status)
{
	struct step last = { STEP_TIMED, "cannot prepare its mounts" }, next;
	char silence[40];
	snprintf(silence, sizeof(silence), ": no answer in %d s", MOUNT_TIMEOUT_S);
	for (;;) {
		struct pollfd ready[] = { { steps, POLLIN }, { signals, POLLIN } };
		if (poll(ready, 2, last.kind == STEP_TIMED ? MOUNT_TIMEOUT_S * 1000 : -1) == 0)
			return fail(status, last.text, silence);
		status->was_stopped = ready[1].revents && is_stopped(signals);
		if (status->was_stopped)
			return fail(status, "stopped before its mounts were ready", "");
		if (!ready[0].revents)
			continue;
		if (read(steps, &next, sizeof(next)) != sizeof(next))
			return fail(status, last.text, ": the process that did it was killed");
		if (next.kind == STEP_DONE || next.kind == STEP_FAILED)
			return next.kind == STEP_DONE || fail(status, next.text, "");
		size_t used = strlen(status->reason);
		if (next.kind == STEP_WARNING)
			snprintf(status->reason + used, sizeof(status->reason) - used, "%s%.300s", used ? "; " : "",
				 next.text);
		else
			last = next;
	}
}

bool mounts_prepare(const struct shim_args *args, int signals, struct shim_status *status)
{
	if (!args_next(args, ARG_MOUNT, NULL))
		return true;
	int steps[2];
	pid_t child = pipe2(steps, O_CLOEXEC) == 0 ? fork() : -1;
	if (child < 0)
		return shim_status_fail(status, "prepare", "its mounts");
	if (child == 0)
		prepare_all(args, steps[1]);
	close(steps[1]);
	bool is_ready = follow(steps[0], signals, status);
	close(steps[0]);
	if (is_ready) {
		waitpid(child, NULL, 0);
	} else {
		/* Do not wait for it: a process that is deep in a mount may not die. */
		kill(-child, SIGKILL);
		kill(child, SIGKILL);
	}
	return is_ready;
}
