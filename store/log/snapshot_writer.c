/*
 * The kernel's copy-on-write gives the child the state as it was at the fork, while the parent goes on applying
 * entries. So no code that changes the state has to know of snapshots.
 */
#include "store/log/snapshot_writer.h"

#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/base/forked.h"
#include "proto/base/log.h"
#include "store/log/snapshot_files.h"

/* The outcome of a job. It is in memory that is shared with the child. */
struct result {
	int code;
	struct snapshot_digest digest;
	struct error err;
};

struct writer {
	uv_work_t work;
	const char *directory;
	struct staging_job *job;
	pid_t child;
	int child_fd;
	uv_poll_t child_watch;
	struct result *result;
};

static void write_staged(const struct writer *writer)
{
	int code = staging_write(writer->directory, writer->job, &writer->result->err);
	writer->result->digest = writer->job->digest;
	writer->result->code = code;
}

__attribute__((noreturn)) static void run_child(const struct writer *writer, pid_t parent)
{
	forked_settle("paddock-snap", parent); /* it must not write beside a restarted manager */
	write_staged(writer);
	_exit(0);
}

static void fork_child(struct writer *writer)
{
	pid_t parent = getpid();
	writer->result->code = error_set(&writer->result->err, -EIO, "the process that wrote it was killed");
	writer->child = fork();
	if (writer->child == 0)
		run_child(writer, parent);
	if (writer->child < 0) {
		log_warning("cannot fork, so this manager stands still while it writes a snapshot: %s",
			    strerror(errno));
		write_staged(writer);
	}
}

static void work_on_thread(uv_work_t *work)
{
	const struct writer *writer = work->data;
	if (!writer->job->source)
		write_staged(writer);
	else if (writer->child > 0)
		TEMP_FAILURE_RETRY(waitpid(writer->child, NULL, 0));
	if (writer->result->code < 0)
		staging_write(writer->directory, &(struct staging_job){ 0 }, NULL);
}

static void on_written(uv_work_t *work, int status)
{
	AUTO_FREE struct writer *writer = work->data;
	struct result result = *writer->result;
	munmap(writer->result, sizeof(result));
	writer->job->digest = result.digest;
	writer->job->done(writer->job, result.code, &result.err);
}

static void on_watch_closed(uv_handle_t *watch)
{
	struct writer *writer = watch->data;
	close(writer->child_fd);
	uv_queue_work(watch->loop, &writer->work, work_on_thread, on_written);
}

static void on_child_ended(uv_poll_t *watch, int status, int events)
{
	uv_close((uv_handle_t *)watch, on_watch_closed);
}

/* Polls for the child's exit. Blocking a pool thread would do too, but the log's writer needs those few threads. */
static bool watch_child(uv_loop_t *loop, struct writer *writer)
{
	AUTO_CLOSE int fd = writer->child > 0 ? pidfd_open(writer->child, 0) : -1;
	if (fd < 0 || uv_poll_init(loop, &writer->child_watch, fd) < 0)
		return false;
	writer->child_fd = TAKE_FD(fd);
	writer->child_watch.data = writer;
	uv_poll_start(&writer->child_watch, UV_READABLE, on_child_ended);
	return true;
}

void snapshot_writer_start(uv_loop_t *loop, const char *directory, struct staging_job *job)
{
	void *shared = mmap(NULL, sizeof(struct result), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct writer *writer = NEW(struct writer);
	*writer = (struct writer){ .work.data = writer, .directory = directory, .job = job };
	writer->result = must_have(shared == MAP_FAILED ? NULL : shared);
	if (job->source)
		fork_child(writer);
	if (!watch_child(loop, writer))
		uv_queue_work(loop, &writer->work, work_on_thread, on_written);
}
