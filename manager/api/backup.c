#include "manager/api/backup.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/base/clock.h"
#include "proto/base/units.h"
#include "proto/model/backup.h"
#include "store/state/snapshot.h"

/* Each may come to hold a whole copy of the state. */
enum { MOST_BACKUPS = 2, STALLED_MS = 30000, PIECE_SIZE = 65536 };
#define PAUSE_ABOVE (8 * MIB)

struct backup {
	uv_pipe_t pipe;
	struct manager *manager;
	struct call *call;
	pid_t writer;
	uint64_t paused_ms; /* 0 while we read */
	struct backup *prev, *next;
};

__attribute__((noreturn)) static void be_writer(const struct manager *manager, int fd)
{
	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	prctl(PR_SET_NAME, "paddock-backup");
	/* It must not keep our connections open. If we die, its writes fail. */
	dup2(fd, STDOUT_FILENO);
	closefrom(STDERR_FILENO + 1);
	const struct state *state = manager->state;
	struct backup_head head = { state->cluster.id, state->index, clock_wall_ms(),
				    manager->identity.ca_certificate };
	struct backup_writer writer = backup_begin(STDOUT_FILENO, &head);
	state_save_chunks(state, BACKUP_BLOCK_SIZE, backup_add, &writer);
	_exit(backup_end(&writer) < 0);
}

static void on_closed(uv_handle_t *pipe)
{
	free(pipe);
}

static void finish(struct backup *backup)
{
	struct manager *manager = backup->manager;
	int status = 0;
	/* The pipe ends when the writer does, so this does not wait. */
	if (TEMP_FAILURE_RETRY(waitpid(backup->writer, &status, 0)) > 0 && status != 0)
		call_fail(backup->call, -EIO, "the process that wrote the backup was killed");
	else
		call_reply(backup->call,
			   &(struct backup_key){ manager->state->cluster.id, manager->identity.cluster_key });
	DL_DELETE(manager->backups, backup);
	uv_close((uv_handle_t *)&backup->pipe, on_closed);
}

static bool caller_lags(const struct backup *backup)
{
	return backup->call->rpc && stream_backlog(rpc_stream(backup->call->rpc)) > PAUSE_ABOVE;
}

static void lend_piece(uv_handle_t *pipe, size_t suggested, uv_buf_t *ret)
{
	static char piece[PIECE_SIZE];
	*ret = uv_buf_init(piece, sizeof(piece));
}

static void on_piece(uv_stream_t *pipe, ssize_t size, const uv_buf_t *piece)
{
	struct backup *backup = (struct backup *)pipe;
	if (size < 0) {
		finish(backup);
		return;
	}
	call_item(backup->call, &(struct opaque){ { (uint8_t *)piece->base, (size_t)size } });
	if (caller_lags(backup)) {
		uv_read_stop(pipe);
		backup->paused_ms = manager_now(backup->manager);
	}
}

void backups_tick(struct manager *manager)
{
	struct backup *backup;
	DL_FOREACH(manager->backups, backup) {
		if (!backup->call->rpc)
			kill(backup->writer, SIGKILL);
		if (backup->paused_ms == 0)
			continue;
		if (!caller_lags(backup)) {
			backup->paused_ms = 0;
			uv_read_start((uv_stream_t *)&backup->pipe, lend_piece, on_piece);
		} else if (manager_now(manager) > backup->paused_ms + STALLED_MS) {
			rpc_refuse(backup->call->rpc, -EIO, "the backup was not being read");
		}
	}
}

void handle_backup(struct manager *manager, struct call *call)
{
	struct backup *backup;
	int count, ends[2] = { -1, -1 };
	DL_COUNT(manager->backups, backup, count);
	if (count >= MOST_BACKUPS) {
		call_fail(call, -EEXIST, "this manager is writing %d backups, which is the most at a time", count);
		return;
	}
	pid_t writer = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
	if (writer == 0)
		be_writer(manager, ends[1]);
	AUTO_CLOSE int ours = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	if (writer < 0) {
		call_fail(call, -EIO, "the manager cannot start a process to write the backup: %s", strerror(errno));
		return;
	}
	backup = NEW(struct backup);
	*backup = (struct backup){ .manager = manager, .call = call, .writer = writer };
	DL_APPEND(manager->backups, backup);
	uv_pipe_init(manager->loop, &backup->pipe, false);
	uv_pipe_open(&backup->pipe, TAKE_FD(ours));
	uv_read_start((uv_stream_t *)&backup->pipe, lend_piece, on_piece);
}
