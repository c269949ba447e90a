/* The daemons that `paddock dev` runs as child processes of this same program. */
#pragma once

#include <sys/types.h>

#include "proto/base/cpuset.h"

struct child {
	char *name;
	pid_t pid; /* 0 once it has exited */
};

struct children {
	ARRAY(struct child) all;
	const char *log_format, *log_level;
	bool interrupted; /* by SIGINT, SIGTERM or SIGHUP */
};

/* Blocks the signals that `children_wait` waits for. Call it before starting any child. */
void children_begin(void);
/* Starts a child. `arguments` follow the program's name, and end with NULL. `token` and `cpus` may be NULL. */
void children_start(struct children *children, const char *name, const char *const *arguments, const char *token,
		    hwloc_const_bitmap_t cpus);
/* Waits up to `ms` for a signal. Returns a child that has exited, or NULL. */
const struct child *children_wait(struct children *children, unsigned ms);
size_t children_running(const struct children *children);
/* Sends `signal` to every child unless it is 0, waits for them all, and empties the list. */
void children_finish(struct children *children, int signal);
