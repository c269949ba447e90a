/* Finding and running the host's programs, such as skopeo and nft. */
#pragma once

#include "proto/base/buffer.h"
#include "proto/base/error.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Returns the program's path, searching PATH and then DEFAULT_PATH, or NULL if it is not installed. */
char *program_find(const char *name);
/*
 * Runs a program and blocks until it exits, so run a slow one from a job. `input` is its standard input, and `output`
 * may be NULL. On failure, `err` holds the program's own error message. The program is killed if the agent dies.
 * It is also killed after `timeout_ms`, unless that is negative, and the result is then -ETIMEDOUT.
 */
int program_run_within(int timeout_ms, const char *const *arguments, struct bytes input, struct buffer *output,
		       struct error *err);
/* Is called ten times a second while a program runs. A result below 0 kills the program, and is passed on. */
typedef int program_watcher(void *data, struct error *err);
int program_run_watched(program_watcher *watch, void *data, const char *const *arguments, struct bytes input,
			struct buffer *output, struct error *err);
