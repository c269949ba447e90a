/*
 * A snapshot's data, as numbered chunks in an LMDB file of its own: DIRECTORY/snapshot-INDEX.mdb. So writing one never
 * takes the log's single writer, and deleting one gives its space back.
 */
#pragma once

#include "store/log/disk.h"

uint64_t directory_free_space(const char *directory);

/* It gives up before it fills the disk, which the log needs more. */
int draft_write(const char *directory, struct draft_job *job, struct error *err);
/* Durably gives the draft the name of the snapshot at `index`. */
int draft_adopt(const char *directory, uint64_t index, struct error *err);

int snapshot_file_read(const char *directory, uint64_t index, uint64_t number, struct bytes *ret, struct error *err);
/* Deletes the snapshots before `index`. */
void snapshot_files_sweep(const char *directory, uint64_t index);
