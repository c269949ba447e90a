/* The storage interface that Raft runs on. LMDB provides it in production, and a model of a disk in simulations. */
#pragma once

#include "proto/base/buffer.h"
#include "proto/base/error.h"

#define DAMAGE_REMEDY                                                                                                  \
	"remove this manager with `ctl manager rm`, empty its data directory and join it again; if it is the only "    \
	"one, empty the directory and start it with --restore"

struct log_entry {
	uint64_t term;
	uint32_t type;
	struct bytes data;
};
typedef ARRAY(struct log_entry) log_entry_array;

/* Identifies a snapshot's data. A zeroed digest is that of no data. */
struct snapshot_digest {
	uint64_t chunks;
	uint64_t size;
	uint64_t checksum;
};

/* Describes a snapshot. Its data stays on the disk, and is read a chunk at a time. */
struct stored_snapshot {
	uint64_t index; /* 0 if there is none */
	uint64_t term;
	uint64_t configuration_index;
	struct bytes configuration;
	struct snapshot_digest digest;
};

/* Everything that a disk holds but the snapshot's data. It owns its bytes. */
struct disk_image {
	uint64_t term;
	uint64_t voted_for;
	struct stored_snapshot snapshot;
	uint64_t first_index;
	log_entry_array entries;
};

enum disk_job_kind {
	JOB_APPEND,   /* appends `entries`, the first at `index` */
	JOB_TRUNCATE, /* drops `index` and all after it */
	JOB_SNAPSHOT, /* adopts the staged snapshot, and drops the entries before `index` */
	JOB_INSTALL,  /* adopts the staged snapshot, and drops every entry */
};

/* A write to the log. What it points to is borrowed until it is done. */
struct disk_job {
	enum disk_job_kind kind;
	uint64_t index;
	log_entry_array entries;
	struct stored_snapshot snapshot;
	void (*done)(struct disk_job *job, int code, const struct error *err);
	struct disk_job *prev, *next; /* for the disk's own use */
};

typedef void chunk_sink(void *sink_data, struct bytes chunk);
typedef void chunk_source(void *data, chunk_sink *sink, void *sink_data);

/*
 * Writes the staged snapshot: the data of the next snapshot, which has no effect until a disk_job adopts it. A job with
 * neither a source nor a chunk deletes the staged snapshot, and so does a failure.
 */
struct staging_job {
	/* To write all of it at once. The source sees memory as it was at the call, and its changes stay private. */
	chunk_source *source;
	void *data;
	struct snapshot_digest digest; /* of what the source gave, once done */
	/* Or to write one chunk. Number 0 begins a new snapshot. */
	uint64_t number;
	struct bytes chunk;
	void (*done)(struct staging_job *job, int code, const struct error *err);
};

struct disk {
	/* These are synchronous. */
	int (*load)(struct disk *disk, struct disk_image *ret, struct error *err);
	int (*read_chunk)(struct disk *disk, const struct stored_snapshot *snapshot, uint64_t number, struct bytes *ret,
			  struct error *err);
	int (*write_vote)(struct disk *disk, uint64_t term, uint64_t voted_for, struct error *err);
	int (*write_now)(struct disk *disk, struct disk_job *job, struct error *err);
	int (*stage_now)(struct disk *disk, struct staging_job *job, struct error *err);
	uint64_t (*free_space)(struct disk *disk);
	/* Queues a job. Jobs become durable and are reported done in order, and never from within this call. */
	void (*submit)(struct disk *disk, struct disk_job *job);
	/* Starts a staging job. Only one may run at a time, and it does not hold up the jobs on the log. */
	void (*submit_staging)(struct disk *disk, struct staging_job *job);
};

void digest_add(struct snapshot_digest *digest, struct bytes chunk);
bool digest_equal(const struct snapshot_digest *a, const struct snapshot_digest *b);

typedef int chunk_reader(void *data, struct bytes chunk, bool is_last, struct error *err);
/* Passes each chunk to `read` in order. The last is passed only if the whole matches its digest. */
int disk_read_snapshot(struct disk *disk, const struct stored_snapshot *snapshot, chunk_reader *read, void *data,
		       struct error *err);

struct stored_snapshot stored_snapshot_copy(const struct stored_snapshot *snapshot);
void stored_snapshot_clear(struct stored_snapshot *snapshot);
void disk_image_clear(struct disk_image *image);
