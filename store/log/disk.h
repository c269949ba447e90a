/* What consensus needs of storage. LMDB provides it in production, and a model of a disk in simulations. */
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

/* Tells one snapshot's data from any other's. Zero is that of no data. */
struct snapshot_digest {
	uint64_t chunks;
	uint64_t size;
	uint64_t checksum;
};

/* Its data stays on the disk, and is read a chunk at a time. */
struct stored_snapshot {
	uint64_t index; /* 0 if there is none */
	uint64_t term;
	uint64_t configuration_index;
	struct bytes configuration;
	struct snapshot_digest digest;
};

/* All that a disk holds. It owns its bytes. */
struct disk_image {
	uint64_t term;
	uint64_t voted_for;
	struct stored_snapshot snapshot;
	uint64_t first_index;
	log_entry_array entries;
};

enum disk_job_kind {
	JOB_APPEND,   /* `entries`, the first at `index` */
	JOB_TRUNCATE, /* drops `index` and all after it */
	JOB_SNAPSHOT, /* makes the draft the snapshot, and drops the entries before `index` */
	JOB_INSTALL,  /* makes the draft the snapshot, and drops every entry */
};

/* What a job points to is borrowed until it is done. */
struct disk_job {
	enum disk_job_kind kind;
	uint64_t index;
	log_entry_array entries;
	struct stored_snapshot snapshot;
	void (*done)(struct disk_job *job, int code, const struct error *err);
	struct disk_job *prev, *next; /* the disk's */
};

typedef void chunk_sink(void *sink_data, struct bytes chunk);
typedef void chunk_source(void *data, chunk_sink *sink, void *sink_data);

/*
 * Writes the draft: the data of the next snapshot, which counts for nothing until a disk_job adopts it. With neither
 * a source nor a chunk, or on failure, the draft is deleted.
 */
struct draft_job {
	/* All of it. The source sees memory as it was at the call, and nobody else sees what it changes there. */
	chunk_source *source;
	void *data;
	struct snapshot_digest digest; /* of what the source gave, once done */
	/* Or one chunk. Number 0 begins afresh. */
	uint64_t number;
	struct bytes chunk;
	void (*done)(struct draft_job *job, int code, const struct error *err);
};

struct disk {
	/* These are synchronous. */
	int (*load)(struct disk *disk, struct disk_image *ret, struct error *err);
	int (*read_chunk)(struct disk *disk, const struct stored_snapshot *snapshot, uint64_t number, struct bytes *ret,
			  struct error *err);
	int (*write_vote)(struct disk *disk, uint64_t term, uint64_t voted_for, struct error *err);
	int (*write_now)(struct disk *disk, struct disk_job *job, struct error *err);
	int (*draft_now)(struct disk *disk, struct draft_job *job, struct error *err);
	uint64_t (*free_space)(struct disk *disk);
	/* Jobs become durable, and are reported done, in the order given, and never from within this call. */
	void (*submit)(struct disk *disk, struct disk_job *job);
	/* One at a time, beside those jobs and holding none of them up. */
	void (*submit_draft)(struct disk *disk, struct draft_job *job);
};

void digest_add(struct snapshot_digest *digest, struct bytes chunk);
bool digest_equal(const struct snapshot_digest *a, const struct snapshot_digest *b);

typedef int chunk_reader(void *data, struct bytes chunk, bool is_last, struct error *err);
/* Hands over every chunk in turn. The last comes only if the whole matches its digest. */
int disk_read_snapshot(struct disk *disk, const struct stored_snapshot *snapshot, chunk_reader *read, void *data,
		       struct error *err);

struct stored_snapshot stored_snapshot_copy(const struct stored_snapshot *snapshot);
void stored_snapshot_clear(struct stored_snapshot *snapshot);
void disk_image_clear(struct disk_image *image);
