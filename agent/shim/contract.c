#include "agent/shim/contract.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

/* Each line of the status file has this many numbers, beginning with the format, and then a tab and the reason. */
enum { NUMBERS = 8 };

int shim_status_append(int directory, const struct shim_status *status)
{
	int fd = openat(directory, SHIM_STATUS_FILE, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	char line[640];
	int length = snprintf(line, sizeof(line), "%d %d %d %" PRIu64 " %d %" PRIu64 " %d %d\t%s\n", SHIM_STATUS_FORMAT,
			      status->phase, status->shim.pid, status->shim.start_time, status->task.pid,
			      status->task.start_time, status->wait_status, status->was_stopped, status->reason);
	for (char *at = line; at < line + length - 1; at++)
		if (*at == '\n')
			*at = ' ';
	int r = write(fd, line, (size_t)length) == length ? 0 : -EIO;
	close(fd);
	return r;
}

static int parse_line(char *line, struct shim_status *ret)
{
	uint64_t numbers[NUMBERS];
	for (size_t i = 0; i < NUMBERS; i++) {
		const char *start = line;
		numbers[i] = strtoull(start, &line, 10);
		if (line == start)
			return -EBADMSG;
	}
	const char *tab = strchr(line, '\t');
	if (!tab || numbers[0] != SHIM_STATUS_FORMAT)
		return -EBADMSG;
	*ret = (struct shim_status){ .phase = (int)numbers[1],
				     .shim = { (pid_t)numbers[2], numbers[3] },
				     .task = { (pid_t)numbers[4], numbers[5] },
				     .wait_status = (int)numbers[6],
				     .was_stopped = numbers[7] != 0 };
	snprintf(ret->reason, sizeof(ret->reason), "%s", tab + 1);
	return 0;
}

int shim_status_read(int directory, struct shim_status *ret)
{
	int fd = openat(directory, SHIM_STATUS_FILE, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	char text[4096];
	ssize_t size = read(fd, text, sizeof(text));
	close(fd);
	char *end = size > 0 ? memrchr(text, '\n', (size_t)size) : NULL;
	if (!end)
		return -ENOENT;
	*end = '\0';
	char *before = strrchr(text, '\n');
	return parse_line(before ? before + 1 : text, ret);
}

bool shim_status_fail(struct shim_status *status, const char *action, const char *object)
{
	snprintf(status->reason, sizeof(status->reason), "cannot %s %.250s: %s", action, object, strerror(errno));
	return false;
}

int exit_code_of(int wait_status)
{
	return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

int shim_memory_mount(void)
{
	int context = fsopen("tmpfs", FSOPEN_CLOEXEC), fd = -1;
	if (context < 0)
		return -1;
	if (fsconfig(context, FSCONFIG_SET_STRING, "mode", "755", 0) == 0 &&
	    fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		fd = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
	close(context);
	return fd;
}
