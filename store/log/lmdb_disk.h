/* The production disk: LMDB files in one directory, written from libuv's thread pool with group commit. */
#pragma once

#include <uv.h>

#include "store/log/disk.h"

/* With `create`, the directory must not hold a log yet. Without a loop, only the synchronous calls work. */
int lmdb_disk_open(uv_loop_t *loop, const char *directory, bool create, struct disk **ret, struct error *err);
/* For recovery, with no loop. A missing or damaged vote is taken as none, and writing one replaces its file. */
int lmdb_disk_salvage(const char *directory, struct disk **ret, struct error *err);
/* No job may be outstanding. Takes NULL. */
void lmdb_disk_close(struct disk **disk);
