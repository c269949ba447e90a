/*
 * A snapshot's data, as numbered chunks in an LMDB file of its own: DIRECTORY/snapshot-INDEX.mdb. So writing one never
 * takes the log's single writer, and deleting one gives its space back.
 */
#pragma once

#include "store/log/disk.h"

uint64_t directory_free_space(const char *directory);

/* Carries out a staging job. It fails rather than fill the disk, since the log needs the space more. */
int staging_write(const char *directory, struct staging_job *job, struct error *err);
/* Durably renames the staged snapshot to be the snapshot at `index`. */
int staging_adopt(const char *directory, uint64_t index, struct error *err);

int snapshot_file_read(const char *directory, uint64_t index, uint64_t number, struct bytes *ret, struct error *err);
/* Deletes the snapshots before `index`. */
void snapshot_files_sweep(const char *directory, uint64_t index);
