#include "agent/shim/container.h"

#include <ctype.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/shim/attributes.h"
#include "agent/shim/console.h"
#include "agent/shim/process.h"
#include "agent/shim/start.h"

static void report_failure(int errors, struct shim_status *status)
{
	static const char *const preambles[] = { "runc create failed: ", "runc run failed: ",
						 "unable to start container process: ",
						 "error during container init: " };
	char text[4096];
	ssize_t size = read(errors, text, sizeof(text) - 1);
	while (size > 0 && isspace((unsigned char)text[size - 1]))
		size--;
	text[size > 0 ? size : 0] = '\0';
	const char *line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
	for (size_t i = 0; i < sizeof(preambles) / sizeof(preambles[0]); i++)
		line += strncmp(line, preambles[i], strlen(preambles[i])) == 0 ? strlen(preambles[i]) : 0;
	snprintf(status->reason, sizeof(status->reason), "cannot start its container: %.360s",
		 *line ? line : "the runtime failed");
}

static bool run_runtime(const struct shim_args *args, enum shim_arg kind, const int outputs[2], int errors,
			struct shim_status *status)
{
	struct shim_status runtime = { 0 };
	int ending = -1;
	if (!task_start(args, kind, outputs, &runtime))
		memcpy(status->reason, runtime.reason, sizeof(status->reason));
	else if (waitpid(runtime.task.pid, &ending, 0) < 0 || ending != 0)
		report_failure(errors, status);
	return ending == 0;
}

/*
 * Adds the two files that Docker puts in every container, unless the image has them. Programs look for /.dockerenv to
 * learn that they are in a container. No link in the image is followed, since it would lead to the node's files.
 */
static void add_dockers_files(void)
{
	mknod("rootfs/.dockerenv", S_IFREG | 0755, 0);
	int etc = open("rootfs/etc", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (etc < 0)
		return;
	(void)!symlinkat("/proc/mounts", etc, "mtab");
	close(etc);
}

static bool start_created(const struct shim_args *args, pid_t first, const int outputs[2], int errors,
			  struct shim_status *status)
{
	/* Reset the affinity that the process inherited from the runtime, which would go on narrowing its cpuset. */
	cpu_set_t all[MOST_CPUS / CPU_SETSIZE];
	memset(all, 0xff, sizeof(all));
	if (sched_setaffinity(first, sizeof(all), all) < 0)
		return shim_status_fail(status, "move to", "its CPUs");
	if (!realtime_give(args, first))
		return shim_status_fail(status, "take", "its real-time policy");
	return run_runtime(args, ARG_START_COMMAND, outputs, errors, status);
}

bool container_start(const struct shim_args *args, const int outputs[2], const int read_ends[2],
		     struct shim_status *status)
{
	struct process first;
	int errors = read_ends[1];
	if (chdir(args_next(args, ARG_DIRECTORY, NULL)) < 0)
		return shim_status_fail(status, "find", "its container");
	mode_t mask = umask(022);
	add_dockers_files();
	umask(mask);
	bool has_console = args_next(args, ARG_CONSOLE, NULL);
	int console = has_console ? console_listen() : -1;
	if (has_console && console < 0)
		return shim_status_fail(status, "set up", "its terminal");
	if (!run_runtime(args, ARG_COMMAND, outputs, errors, status))
		return false;
	if (has_console && !(args_next(args, ARG_ATTACHED, NULL) ? console_pass_on(console, STDOUT_FILENO)
								 : console_take(console, read_ends[0])))
		return shim_status_fail(status, "set up", "its terminal");
	if (!process_read(pid_file_read(CONTAINER_PID_FILE), &first) || chdir("/") < 0)
		return shim_status_fail(status, "find", "its container");
	if (args_next(args, ARG_START_COMMAND, NULL) && !start_created(args, first.id.pid, outputs, errors, status))
		return false;
	status->task = first.id;
	return true;
}
