#include "manager/api/child.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/forked.h"

enum { PIECE_SIZE = 65536 };

pid_t child_fork(struct child *child, uv_loop_t *loop, const char *name)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	pid_t parent = getpid();
	child->pid = fork();
	if (child->pid == 0) {
		dup2(ends[1], STDOUT_FILENO);
		forked_settle(name, parent);
		return 0;
	}
	AUTO_CLOSE int ours = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	if (child->pid < 0)
		return -errno;
	uv_pipe_init(loop, &child->pipe, false);
	uv_pipe_open(&child->pipe, TAKE_FD(ours));
	return child->pid;
}

static void lend_piece(uv_handle_t *pipe, size_t suggested, uv_buf_t *ret)
{
	static char piece[PIECE_SIZE];
	*ret = uv_buf_init(piece, sizeof(piece));
}

void child_read(struct child *child, uv_read_cb on_piece)
{
	uv_read_start((uv_stream_t *)&child->pipe, lend_piece, on_piece);
}

static void on_closed(uv_handle_t *pipe)
{
	free(pipe);
}

bool child_finish(struct child *child)
{
	int status = 0;
	uv_close((uv_handle_t *)&child->pipe, on_closed);
	/* The pipe ends when the child does, so this does not wait. */
	return TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0)) < 0 || status == 0;
}
