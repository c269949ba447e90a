#include "manager/api/backup.h"

#include <signal.h>
#include <unistd.h>

#include "manager/api/child.h"
#include "proto/base/clock.h"
#include "proto/base/units.h"
#include "proto/messages/backup.h"
#include "store/state/snapshot.h"

/* Each may come to hold a whole copy of the state. */
enum { MOST_BACKUPS = 2, STALLED_MS = 30000 };
#define PAUSE_ABOVE (8 * MIB)

struct backup {
	struct child writer;
	struct manager *manager;
	struct call *call;
	uint64_t paused_ms; /* 0 while we read */
	struct backup *prev, *next;
};

__attribute__((noreturn)) static void be_writer(const struct manager *manager)
{
	const struct state *state = manager->state;
	struct backup_head head = { .cluster = state->cluster.id,
				    .index = state->index,
				    .time_ms = clock_wall_ms(),
				    .ca_certificate = manager->identity.ca_certificate };
	struct backup_writer writer = backup_begin(STDOUT_FILENO, &head);
	state_save_chunks(state, BACKUP_BLOCK_SIZE, backup_add, &writer);
	_exit(backup_end(&writer) < 0);
}

static void finish(struct backup *backup)
{
	struct manager *manager = backup->manager;
	if (!child_finish(&backup->writer))
		call_fail(backup->call, -EIO, "the process that wrote the backup was killed");
	else
		call_reply(backup->call,
			   &(struct backup_key){ manager->state->cluster.id, manager->identity.cluster_key });
	DL_DELETE(manager->backups, backup);
}

static bool caller_lags(const struct backup *backup)
{
	return backup->call->rpc && stream_backlog(rpc_stream(backup->call->rpc)) > PAUSE_ABOVE;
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
			kill(backup->writer.pid, SIGKILL);
		if (backup->paused_ms == 0)
			continue;
		if (!caller_lags(backup)) {
			backup->paused_ms = 0;
			child_read(&backup->writer, on_piece);
		} else if (manager_now(manager) > backup->paused_ms + STALLED_MS) {
			rpc_refuse(backup->call->rpc, -EIO, "the backup was not being read");
		}
	}
}

void handle_backup(struct manager *manager, struct call *call)
{
	struct backup *backup;
	int count;
	DL_COUNT(manager->backups, backup, count);
	if (count >= MOST_BACKUPS) {
		call_fail(call, -EEXIST, "this manager is writing %d backups, which is the most at a time", count);
		return;
	}
	backup = NEW(struct backup);
	*backup = (struct backup){ .manager = manager, .call = call };
	pid_t pid = child_fork(&backup->writer, manager->loop, "paddock-backup");
	if (pid == 0)
		be_writer(manager);
	if (pid < 0) {
		call_fail(call, -EIO, "the manager cannot start a process to write the backup: %s", strerror(-pid));
		free(backup);
		return;
	}
	DL_APPEND(manager->backups, backup);
	child_read(&backup->writer, on_piece);
}
