/* What consensus needs of storage. LMDB provides it in production, and a model of a disk in simulations. */
#pragma once

#include "proto/base/buffer.h"
#include "proto/base/error.h"

struct log_entry {
	uint64_t term;
	uint32_t type;
	struct bytes data;
};
typedef ARRAY(struct log_entry) log_entry_array;

struct stored_snapshot {
	uint64_t index; /* 0 if there is none */
	uint64_t term;
	uint64_t configuration_index;
	struct bytes configuration;
	struct bytes data;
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
	JOB_SNAPSHOT, /* replaces the snapshot, and drops the entries before `index` */
	JOB_INSTALL,  /* replaces the snapshot, and drops every entry */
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

struct disk {
	/* These are synchronous. */
	int (*load)(struct disk *disk, struct disk_image *ret, struct error *err);
	int (*read_snapshot)(struct disk *disk, struct stored_snapshot *ret, struct error *err);
	int (*write_vote)(struct disk *disk, uint64_t term, uint64_t voted_for, struct error *err);
	int (*write_now)(struct disk *disk, struct disk_job *job, struct error *err);
	/* Jobs become durable, and are reported done, in the order given, and never from within this call. */
	void (*submit)(struct disk *disk, struct disk_job *job);
};

void stored_snapshot_clear(struct stored_snapshot *snapshot);
void disk_image_clear(struct disk_image *image);
