/* A forked child sees the state as it was at the fork, so it can take its time. It answers through a pipe. */
#pragma once

#include <stdbool.h>
#include <uv.h>

struct child {
	uv_pipe_t pipe;
	pid_t pid;
};

/* Returns 0 in the child, whose standard output is the pipe; in the manager its pid, or -errno. */
pid_t child_fork(struct child *child, uv_loop_t *loop, const char *name);
void child_read(struct child *child, uv_read_cb on_piece);
/* Call it when the pipe has ended. Frees the block that begins with `child`, later. Returns whether all went well. */
bool child_finish(struct child *child);
