/* Forks a child for long work. It sees the state as it was at the fork, and answers through a pipe. */
#pragma once

#include <stdbool.h>
#include <uv.h>

struct child {
	uv_pipe_t pipe;
	pid_t pid;
};

/* Returns 0 in the child, whose standard output is the pipe. In the manager it returns the child's pid, or -errno. */
pid_t child_fork(struct child *child, uv_loop_t *loop, const char *name);
void child_read(struct child *child, uv_read_cb on_piece);
/*
 * Reaps the child once the pipe has ended, and returns whether it succeeded. The allocation that begins with `child` is
 * freed later, from the loop.
 */
bool child_finish(struct child *child);
