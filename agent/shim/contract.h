/*
 * What the agent and a shim agree on. A shim outlives its agent and may be adopted by a later release, so the status
 * file and the log files may only ever gain fields. The letters of the arguments are fixed too, since a task's exec
 * context stores some of them. This folder uses nothing but libc.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define SHIM_PROGRAM "paddock-shim"
#define SHIM_STATUS_FORMAT 1

/* A shim starts with these descriptors open and with SIGTERM blocked. SIGTERM asks it to stop its task. */
enum {
	SHIM_FD_ARGS = 3,      /* the arguments, each an `enum shim_arg` byte, a value and a NUL */
	SHIM_FD_DIRECTORY = 4, /* the task's directory, locked with flock while the shim lives */
	SHIM_FD_STARTED = 5,   /* closed once the status file says whether the task started */
	SHIM_FD_EXTRA = 6,     /* with ARG_DOCUMENTS, a detached tmpfs; an exec's shim passes it on to its command */
	/* An exec's shim gets this pipe instead of the directory, and kills its command when the pipe closes. */
	SHIM_FD_LIFELINE = 4,
};

/* This signal's value replaces ARG_LOG_CPU. Shims of release 1.0.0 ignore it. */
#define SHIM_SIGNAL_LOG_CPU SIGRTMIN

enum shim_arg {
	/* Arguments that make a list, such as the words of the command, are given once for each item. */
	ARG_COMMAND = 'a',
	ARG_ENVIRONMENT = 'e',
	ARG_CGROUP = 'c',      /* the file through which to enter a cgroup; v2 has only one */
	ARG_CPU = 'p',         /* one CPU of the affinity; with none, all that the cpuset allows */
	ARG_MEMORY_NODE = 'm', /* one node to bind its memory to, where there is no cpuset */
	ARG_DIRECTORY = 'd',
	ARG_UID = 'u',
	ARG_GID = 'g',
	ARG_EXTRA_GID = 'G',
	ARG_STOP_SIGNAL = 's',
	ARG_GRACE_MS = 'w',
	ARG_OPEN_FILES = 'n', /* the soft limit */
	ARG_LIMIT = 'l',      /* a resource limit, as "RESOURCE SOFT HARD" */
	ARG_CAPABILITY = 'k', /* the number of a capability that it keeps as another user */
	ARG_OOM_SCORE = 'O',
	ARG_REALTIME = 'F',    /* a scheduling policy, as "POLICY PRIORITY" */
	ARG_SHORT_SLICE = 'q', /* it takes its CPU from others as soon as it wakes */
	ARG_HOSTNAME = 'h',
	ARG_LOG_CPU = 'L',     /* the most CPU to spend on the task's output, in millionths of one */
	ARG_NO_LOG = 'Q',      /* the task's output is discarded */
	ARG_DOCUMENTS = 'D',   /* where to mount its secrets and configs, in a private namespace */
	ARG_BIND_SOURCE = 'f', /* a file to mount at the ARG_BIND_TARGET that follows */
	ARG_BIND_TARGET = 't',
	ARG_REMOVE = 'r',   /* a directory to remove when the task has ended */
	ARG_EXEC = 'v',     /* run an exec in an existing task, instead of starting a task */
	ARG_PID_FILE = 'P', /* an exec's ARG_COMMAND starts the command, and writes its pid there in ARG_DIRECTORY */
	ARG_JOIN = 'j',     /* the file of a namespace to enter */
	ARG_TERMINAL = 'T', /* standard input is to be its controlling terminal */
	/* ARG_COMMAND creates or runs a container, and writes its pid to CONTAINER_PID_FILE in ARG_DIRECTORY. */
	ARG_OVERLAY = 'o',       /* the options of the overlay on `rootfs` in ARG_DIRECTORY */
	ARG_START_COMMAND = 'R', /* one word of the command that starts the container, if the first only made it */
	ARG_CONSOLE = 'C',       /* ARG_COMMAND sends the container's terminal to CONSOLE_SOCKET in ARG_DIRECTORY */
	/*
	 * The task gets the shim's standard streams instead of a log, and is stopped when the agent closes the output.
	 * With ARG_CONSOLE they are a socket, through which the agent is sent the terminal.
	 */
	ARG_ATTACHED = 'A',
	ARG_END_HOOK = 'Z',   /* one part of a command to run when the task has ended; see end_hooks.h */
	ARG_MOUNT = 'M',      /* one field of a container's mount; each mount has all of `enum mount_field`, in order */
	ARG_API_SOCKET = 'S', /* make API_SOCKET and API_LENDER_SOCKET in the task's directory */
};

enum mount_field {
	MOUNT_SOURCE,
	MOUNT_TARGET,
	MOUNT_CREATES, /* unless it is empty, a missing bind source is made, and an empty volume is filled */
	/* The rest are empty for a path of the node, which the runtime binds by itself. */
	MOUNT_PLACE, /* a directory in which the volume is mounted as MOUNT_WHOLE, and its subpath as MOUNT_PART */
	MOUNT_WHAT,  /* what messages call it */
	MOUNT_TYPE,
	MOUNT_FLAGS,
	MOUNT_DATA,
	MOUNT_SERVER, /* a name to resolve and to add to the data as `addr=` */
	MOUNT_SUBPATH,
	MOUNT_PEERS, /* a directory through which the tasks that share a tmpfs find each other */
	MOUNT_FIELDS,
};
#define MOUNT_WHOLE "whole"
#define MOUNT_PART "part"

#define CONTAINER_PID_FILE "pid"
#define CONSOLE_SOCKET "console"
/* The container's own docker.sock. Whoever connects to the second socket is sent the descriptor of the first. */
#define API_SOCKET "docker.sock"
#define API_LENDER_SOCKET "lender.sock"

/*
 * The log is the files log.1, log.2, ..., of lines "WALL_NS o|e TEXT\n". A TEXT of exactly LOG_LINE_SIZE bytes is a
 * piece of a longer line, which goes on in the next TEXT of the same stream.
 */
#define LOG_FILE_PREFIX "log."
enum { LOG_FILE_SIZE = 2 * 1024 * 1024, LOG_FILES_KEPT = 5, LOG_LINE_SIZE = 16384 };

/* Identifies a process by its pid and start time, since a pid alone may have been reused. */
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
	char reason[400]; /* for SHIM_NOT_STARTED; in a later phase it is a warning, if it is not empty */
};

/*
 * The shim appends a line for each phase, so a reader never sees a half-changed status. The file is so small that the
 * last line needs no new block, even on a full disk.
 */
#define SHIM_STATUS_FILE "status"
int shim_status_append(int directory, const struct shim_status *status);
/* Reads the last complete line. Returns -ENOENT if there is none yet. */
int shim_status_read(int directory, struct shim_status *ret);
/* Sets the reason to "cannot ACTION OBJECT: " and errno's text. Returns false. */
bool shim_status_fail(struct shim_status *status, const char *action, const char *object);

/* An exit status as a shell gives it, and the one for a command that could not be run. */
int exit_code_of(int wait_status);
enum { EXIT_NOT_STARTED = 127 };
/* Returns the descriptor of a new tmpfs that is not mounted anywhere, or -1 with errno set. */
int shim_memory_mount(void);
