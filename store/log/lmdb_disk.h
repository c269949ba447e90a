/* The production disk: LMDB files in one directory, written from libuv's thread pool with group commit. */
#pragma once

#include <uv.h>

#include "store/log/disk.h"

/*
 * Opens the disk. With `create`, the directory must not hold a log yet. Without a loop, only the synchronous calls
 * work.
 */
int lmdb_disk_open(uv_loop_t *loop, const char *directory, bool create, struct disk **ret, struct error *err);
/*
 * Opens the disk for recovery, without a loop. A missing or damaged vote counts as none, and writing a vote replaces
 * its file.
 */
int lmdb_disk_salvage(const char *directory, struct disk **ret, struct error *err);
/* Closes the disk, if there is one. No job may be outstanding. */
void lmdb_disk_close(struct disk **disk);
