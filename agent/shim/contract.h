/*
 * What the agent and a shim agree on. A shim outlives its agent, and may meet one of a later release, so the
 * status file and the log files only ever gain fields. This folder uses nothing but libc.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define SHIM_PROGRAM "paddock-shim"
#define SHIM_STATUS_FORMAT 1

/* A shim is started with these open and SIGTERM blocked. SIGTERM asks it to stop its task. */
enum {
	SHIM_FD_ARGS = 3,      /* items that each begin with an `enum shim_arg` and end with a NUL */
	SHIM_FD_DIRECTORY = 4, /* the task's; locked with flock for as long as the shim lives */
	SHIM_FD_STARTED = 5,   /* closed once the status file says whether the task started */
	SHIM_FD_EXTRA = 6, /* with ORDER_DOCUMENTS: a file system that is mounted nowhere yet; a visit passes it on */
	/* A visit has its standard streams and orders, and ends early when this pipe does. */
	SHIM_FD_LIFELINE = 4,
};

enum shim_arg {
	ARG_COMMAND = 'a',
	ARG_ENVIRONMENT = 'e',
	ARG_CGROUP = 'c',      /* a file to write "0" to */
	ARG_CPU = 'p',         /* one CPU of the affinity; with none, all that the cpuset allows */
	ARG_MEMORY_NODE = 'm', /* one of those to bind its memory to, where no cpuset does */
	ARG_DIRECTORY = 'd',
	ARG_UID = 'u',
	ARG_GID = 'g',
	ARG_EXTRA_GID = 'G',
	ARG_STOP_SIGNAL = 's',
	ARG_GRACE_MS = 'w',
	ARG_OPEN_FILES = 'n', /* the soft limit */
	ARG_HOSTNAME = 'h',
	ARG_DOCUMENTS = 'D',   /* where to mount them, for this task alone */
	ARG_BIND_SOURCE = 'f', /* a file to show at the path in the next item, an ORDER_AT */
	ARG_BIND_TARGET = 't',
	ARG_REMOVE = 'r',   /* a directory to remove when the task has ended */
	ARG_EXEC = 'v',     /* no task, but a health check or an exec in one */
	ARG_JOIN = 'j',     /* a namespace's file */
	ARG_TERMINAL = 'T', /* standard input is to be its controlling terminal */
	/* A container. The arguments then create it, and write its pid to CONTAINER_PID_FILE in the directory. */
	ARG_OVERLAY = 'o',       /* the options of the mount on `rootfs`, in the directory */
	ARG_START_COMMAND = 'R', /* an argument of the command that lets it begin */
};

#define CONTAINER_PID_FILE "pid"

/* The log is the files log.1, log.2, ..., of lines "WALL_NS o|e TEXT\n". */
#define LOG_FILE_PREFIX "log."
enum { LOG_FILE_SIZE = 2 * 1024 * 1024, LOG_FILES_KEPT = 5, LOG_LINE_SIZE = 16384 };

/* A pid alone may have been given to another process. */
struct process_id {
	pid_t pid;
	uint64_t start_time;
};

enum shim_phase { SHIM_STARTING = 1, SHIM_RUNNING, SHIM_EXITED, SHIM_NOT_STARTED };

struct shim_status {
	int phase;
	struct process_id shim;
	struct process_id task;
	int wait_status;
	bool was_stopped;
	char reason[400]; /* for SHIM_NOT_STARTED */
};

/* The file gains a line a phase, so it is never seen half-changed, and its last line needs no new disk block. */
#define SHIM_STATUS_FILE "status"
int shim_status_append(int directory, const struct shim_status *status);
/* -ENOENT if there is no whole line yet. */
int shim_status_read(int directory, struct shim_status *ret);
/* Sets the reason to "cannot ACTION OBJECT: " and errno's text. Returns false. */
bool shim_status_fail(struct shim_status *status, const char *action, const char *object);

/* A new file system in memory, mounted nowhere. -1 with errno set on failure. */
int shim_memory_mount(void);
