#include "agent/shim/mount_steps.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OPEN_ATTEMPTS = 100 };

static int steps_fd;

void steps_begin(int fd)
{
	steps_fd = fd;
}

__attribute__((format(printf, 2, 0))) static void tell(enum step_kind kind, const char *format, va_list arguments)
{
	struct step step = { kind };
	vsnprintf(step.text, sizeof(step.text), format, arguments);
	if (write(steps_fd, &step, sizeof(step)) != sizeof(step))
		_exit(1);
}

void step_tell(enum step_kind kind, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	tell(kind, format, arguments);
	va_end(arguments);
}

void step_fail(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	tell(STEP_FAILED, format, arguments);
	va_end(arguments);
	_exit(1);
}

bool step_run(const char *const *arguments, char *output, size_t size)
{
	int said = memfd_create("output", MFD_CLOEXEC), ending = -1;
	pid_t child = said >= 0 ? fork() : -1;
	if (child == 0) {
		setenv("PATH", "/usr/local/bin:/usr/bin:/bin", 1);
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && dup2(said, STDOUT_FILENO) >= 0 &&
		    dup2(said, STDERR_FILENO) >= 0)
			execvp(arguments[0], (char *const *)arguments);
		dprintf(said, "cannot run %s: %m", arguments[0]);
		_exit(127);
	}
	if (child < 0 || waitpid(child, &ending, 0) < 0)
		step_fail("cannot run %s: %m", arguments[0]);
	ssize_t length = pread(said, output, size - 1, 0);
	close(said);
	output[length > 0 ? length : 0] = '\0';
	output[strcspn(output, "\n")] = '\0';
	return ending == 0;
}

int step_open(int directory, const char *path, int flags, uint64_t resolve)
{
	struct open_how how = { .flags = (uint64_t)(flags | O_CLOEXEC), .resolve = resolve | RESOLVE_NO_MAGICLINKS };
	long fd = -1;
	/* EAGAIN means that something was renamed meanwhile, so the kernel could not be sure of a "..". */
	for (int attempt = 0; attempt < OPEN_ATTEMPTS; attempt++)
		if ((fd = syscall(SYS_openat2, directory, path, &how, sizeof(how))) >= 0 || errno != EAGAIN)
			break;
	return (int)fd;
}
