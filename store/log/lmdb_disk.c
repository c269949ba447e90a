#include "store/log/lmdb_disk.h"

#include "proto/base/files.h"
#include "proto/base/table.h"
#include "store/log/log_layout.h"

struct lmdb_disk {
	struct disk disk;
	uv_loop_t *loop;
	struct lmdb_file *log;
	struct lmdb_file *votes; /* apart, so that a vote never waits for the log's writer */
	struct disk_job *waiting;
	/* The writer thread's, while `busy`. */
	bool busy;
	uv_work_t work;
	struct disk_job *writing;
	int code;
	struct error err;
};

static struct lmdb_disk *self_of(struct disk *disk)
{
	return (struct lmdb_disk *)disk;
}

static int load(struct disk *disk, struct disk_image *ret, struct error *err)
{
	int r = vote_load(self_of(disk)->votes, ret, err);
	return r < 0 ? r : log_load(self_of(disk)->log, ret, err);
}

static int read_snapshot(struct disk *disk, struct stored_snapshot *ret, struct error *err)
{
	return log_read_snapshot(self_of(disk)->log, ret, err);
}

static int write_vote(struct disk *disk, uint64_t term, uint64_t voted_for, struct error *err)
{
	return vote_write(self_of(disk)->votes, term, voted_for, err);
}

static int write_now(struct disk *disk, struct disk_job *job, struct error *err)
{
	job->next = NULL;
	return log_write(self_of(disk)->log, job, err);
}

static void write_batch(uv_work_t *work)
{
	struct lmdb_disk *self = work->data;
	self->code = log_write(self->log, self->writing, &self->err);
}

static void start_batch(struct lmdb_disk *self);

static void on_batch_written(uv_work_t *work, int status)
{
	struct lmdb_disk *self = work->data;
	struct disk_job *job, *next;
	DL_FOREACH_SAFE(self->writing, job, next)
		job->done(job, self->code, &self->err);
	self->busy = false;
	start_batch(self);
}

static void start_batch(struct lmdb_disk *self)
{
	if (self->busy || !self->waiting)
		return;
	self->busy = true;
	self->writing = TAKE(self->waiting);
	uv_queue_work(self->loop, &self->work, write_batch, on_batch_written);
}

static void submit(struct disk *disk, struct disk_job *job)
{
	DL_APPEND(self_of(disk)->waiting, job);
	start_batch(self_of(disk));
}

static int open_files(struct lmdb_disk *self, const char *directory, bool create, struct error *err)
{
	AUTO_FREE char *log_path = xasprintf("%s/log.mdb", directory);
	AUTO_FREE char *vote_path = xasprintf("%s/vote.mdb", directory);
	int r = create ? directory_make(directory, err) : 0;
	if (r == 0)
		r = lmdb_file_open(log_path, create, &self->log, err);
	if (r == 0)
		r = create ? log_initialise(self->log, err) : log_check_format(self->log, err);
	if (r == 0)
		r = lmdb_file_open(vote_path, create, &self->votes, err);
	if (r == 0 && create)
		r = vote_write(self->votes, 0, 0, err);
	return r == 0 && create ? directory_sync(directory, err) : r;
}

int lmdb_disk_open(uv_loop_t *loop, const char *directory, bool create, struct disk **ret, struct error *err)
{
	struct lmdb_disk *self = NEW(struct lmdb_disk);
	self->disk = (struct disk){ load, read_snapshot, write_vote, write_now, submit };
	self->loop = loop;
	self->work.data = self;
	AUTO(lmdb_disk_close) struct disk *disk = &self->disk;
	int r = open_files(self, directory, create, err);
	if (r == 0)
		*ret = TAKE(disk);
	return r;
}

void lmdb_disk_close(struct disk **disk)
{
	struct lmdb_disk *self = self_of(TAKE(*disk));
	if (!self)
		return;
	assert(!self->busy);
	lmdb_file_close(self->log);
	lmdb_file_close(self->votes);
	free(self);
}
