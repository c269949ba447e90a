/* A disk in memory, whose jobs finish when the simulation says so. */
#pragma once

#include "store/log/disk.h"

typedef ARRAY(struct bytes) chunk_array;

struct model_disk {
	struct disk disk;
	struct disk_image durable;
	chunk_array chunks, staging;
	struct disk_job *pending;
	struct staging_job *staging_job;
	uint64_t free_space;
	bool fails_next;   /* the next write or chunk read reports an error */
	bool keeps_failed; /* and a write that failed is durable all the same */
	bool is_cut_off;   /* its process is gone, so nothing more becomes durable */
};

void model_disk_init(struct model_disk *disk);
void model_disk_clear(struct model_disk *disk);
/* These report the oldest pending job, or the staging job, done. */
void model_disk_finish(struct model_disk *disk);
void model_disk_finish_staging(struct model_disk *disk);
/* NULL if the entry is not there, or was compacted. */
const struct log_entry *model_disk_entry(const struct model_disk *disk, uint64_t index);
/* As that, with 0, but the snapshot's own index has its term. */
uint64_t model_disk_term_at(const struct model_disk *disk, uint64_t index);
uint64_t model_disk_last_index(const struct model_disk *disk);
