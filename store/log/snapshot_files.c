#include "store/log/snapshot_files.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "store/log/lmdb_file.h"

#define LEFT_FOR_THE_LOG (16 * MIB)
#define PREFIX "snapshot-"
enum { SPACE_CHUNK = 'c' };

static char *staging_path(const char *directory)
{
	return xasprintf("%s/draft.mdb", directory);
}

static char *snapshot_path(const char *directory, uint64_t index)
{
	return xasprintf("%s/" PREFIX "%" PRIu64 ".mdb", directory, index);
}

uint64_t directory_free_space(const char *directory)
{
	struct statvfs space;
	/* Some file systems have no fixed size, and report 0 blocks. */
	if (statvfs(directory, &space) < 0 || space.f_blocks == 0)
		return UINT64_MAX;
	return (uint64_t)space.f_bavail * space.f_frsize;
}

struct staging {
	const char *directory;
	struct lmdb_file *file;
	struct snapshot_digest digest;
	int code;
	struct error *err;
};

/* Commits each chunk separately, so that the log's syncs never wait behind many dirty pages. */
static void put_chunk(struct staging *staging, uint64_t number, struct bytes chunk)
{
	uint64_t free_space = directory_free_space(staging->directory);
	if (staging->code == 0 && free_space < LEFT_FOR_THE_LOG + chunk.size)
		staging->code = error_set(staging->err, -ENOSPC, "the disk of %s has only %s free", staging->directory,
					  size_text(free_space).text);
	if (staging->code < 0)
		return;
	struct lmdb_txn txn = lmdb_begin(staging->file, true, staging->err);
	lmdb_put(&txn, SPACE_CHUNK, number, chunk, (struct bytes){ 0 });
	staging->code = lmdb_end(&txn);
}

static void put_next_chunk(void *data, struct bytes chunk)
{
	struct staging *staging = data;
	put_chunk(staging, staging->digest.chunks, chunk);
	digest_add(&staging->digest, chunk);
}

int staging_write(const char *directory, struct staging_job *job, struct error *err)
{
	AUTO_FREE char *path = staging_path(directory);
	if (job->number == 0)
		unlink(path);
	if (!job->source && job->chunk.size == 0)
		return 0;
	struct staging staging = { directory, .err = err };
	staging.code = lmdb_file_open(path, LMDB_PRIVATE | (job->number == 0 ? LMDB_CREATE : 0), &staging.file, err);
	if (job->source)
		job->source(job->data, put_next_chunk, &staging);
	else
		put_chunk(&staging, job->number, job->chunk);
	lmdb_file_close(staging.file);
	job->digest = staging.digest;
	if (staging.code < 0)
		unlink(path);
	return staging.code;
}

int staging_adopt(const char *directory, uint64_t index, struct error *err)
{
	AUTO_FREE char *from = staging_path(directory);
	AUTO_FREE char *to = snapshot_path(directory, index);
	return file_rename_durably(from, to, err);
}

int snapshot_file_read(const char *directory, uint64_t index, uint64_t number, struct bytes *ret, struct error *err)
{
	AUTO_FREE char *path = snapshot_path(directory, index);
	struct lmdb_file *file;
	int r = lmdb_file_open(path, LMDB_PRIVATE, &file, err);
	if (r < 0)
		return r;
	struct lmdb_txn txn = lmdb_begin(file, false, err);
	struct bytes chunk;
	if (lmdb_get(&txn, SPACE_CHUNK, number, 1, &chunk))
		*ret = bytes_copy(chunk);
	else
		lmdb_damaged(&txn, "chunk %" PRIu64 " is missing", number);
	r = lmdb_end(&txn);
	lmdb_file_close(file);
	return r;
}

void snapshot_files_sweep(const char *directory, uint64_t index)
{
	AUTO(string_array_clear) string_array names = { 0 };
	directory_list(directory, &names);
	ARRAY_EACH(name, &names) {
		const char *number = text_after(*name, PREFIX);
		uint64_t found = number ? strtoull(number, NULL, 10) : index;
		AUTO_FREE char *path = snapshot_path(directory, found);
		if (found < index)
			unlink(path);
	}
}
