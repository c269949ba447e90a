#include "agent/shim/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	FIELD_STATE = 3,
	FIELD_PARENT = 4,
	FIELD_SESSION = 6,
	FIELD_FLAGS = 9,
	FIELD_THREADS = 20,
	FIELD_START_TIME = 22
};
/* From the kernel's include/linux/sched.h. */
enum { PF_EXITING = 0x4, PF_KTHREAD = 0x200000, PF_NO_SETAFFINITY = 0x4000000 };

bool process_read(pid_t pid, struct process *ret)
{
	char path[40], text[1024];
	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	ssize_t size = read(fd, text, sizeof(text) - 1);
	close(fd);
	text[size > 0 ? size : 0] = '\0';
	return process_parse(pid, text, ret);
}

bool process_parse(pid_t pid, const char *text, struct process *ret)
{
	/* Search from the end, since the process's name may itself contain brackets and blanks. */
	const char *at = strrchr(text, ')');
	*ret = (struct process){ .id.pid = pid };
	for (int field = FIELD_STATE; at && (at = strchr(at, ' ')); field++) {
		at++;
		if (field == FIELD_STATE)
			ret->is_zombie = *at == 'Z' || *at == 'X';
		if (field == FIELD_PARENT)
			ret->parent = (pid_t)strtol(at, NULL, 10);
		if (field == FIELD_SESSION)
			ret->session = (pid_t)strtol(at, NULL, 10);
		if (field == FIELD_FLAGS) {
			unsigned long flags = strtoul(at, NULL, 10);
			ret->is_exiting = flags & PF_EXITING;
			ret->is_kernel_thread = flags & PF_KTHREAD;
			ret->is_bound = flags & PF_NO_SETAFFINITY;
		}
		if (field == FIELD_THREADS)
			ret->threads = (int)strtol(at, NULL, 10);
		if (field == FIELD_START_TIME) {
			ret->id.start_time = strtoull(at, NULL, 10);
			return true;
		}
	}
	return false;
}

static const char *value_of(const char *line, const char *key)
{
	return strncmp(line, key, strlen(key)) == 0 ? line + strlen(key) : NULL;
}

bool process_read_status(pid_t pid, struct process *ret)
{
	char path[40], line[256];
	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	FILE *file = fopen(path, "re");
	if (!file)
		return false;
	*ret = (struct process){ .id.pid = pid };
	bool has_memory = false;
	const char *value, *pending = NULL;
	while (!pending && fgets(line, sizeof(line), file)) {
		if ((value = value_of(line, "State:\t"))) {
			ret->is_zombie = *value == 'Z' || *value == 'X';
			ret->is_asleep = *value == 'S' || *value == 'I';
		}
		if ((value = value_of(line, "PPid:")))
			ret->parent = (pid_t)strtol(value, NULL, 10);
		if ((value = value_of(line, "NSsid:")))
			ret->session = (pid_t)strtol(value, NULL, 10);
		if ((value = value_of(line, "Threads:")))
			ret->threads = (int)strtol(value, NULL, 10);
		has_memory |= value_of(line, "VmSize:") != NULL;
		pending = value_of(line, "SigPnd:");
	}
	fclose(file);
	/* The kernel shows every fatal signal as SIGKILL. */
	ret->is_killed = pending && strtoull(pending, NULL, 16) & 1u << (SIGKILL - 1);
	/* Without memory it is exiting or is a kernel thread, and in no exec. Only its flags tell which. */
	struct process flagged;
	ret->is_exiting = !has_memory;
	if (!has_memory && !ret->is_zombie && process_read(pid, &flagged)) {
		ret->is_exiting = flagged.is_exiting;
		ret->is_kernel_thread = flagged.is_kernel_thread;
		ret->is_bound = flagged.is_bound;
	}
	return pending != NULL;
}

bool process_is_alive(struct process_id id)
{
	struct process found;
	return id.pid > 0 && process_read(id.pid, &found) && found.id.start_time == id.start_time && !found.is_zombie;
}

bool process_has_ended(const struct process *process)
{
	return process->is_zombie && process->threads == 1;
}

int process_open_root(struct process_id id)
{
	char path[40];
	snprintf(path, sizeof(path), "/proc/%d/root", id.pid);
	int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	/* Check the start time afterwards, which proves that the root is that very process's. */
	if (root < 0 || process_is_alive(id))
		return root;
	close(root);
	return -1;
}

void processes_for_each(void (*callback)(void *data, const struct process *process), void *data)
{
	DIR *proc = opendir("/proc");
	if (!proc)
		return;
	for (const struct dirent *entry; (entry = readdir(proc));) {
		struct process process;
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (pid > 0 && process_read_status(pid, &process))
			callback(data, &process);
	}
	closedir(proc);
}

pid_t pid_file_read(const char *path)
{
	char text[32] = "";
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return 0;
	ssize_t size = read(fd, text, sizeof(text) - 1);
	close(fd);
	return size > 0 ? (pid_t)strtol(text, NULL, 10) : 0;
}
