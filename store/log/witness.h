/*
 * A small file beside an LMDB file, with the number of a commit that is known to have been durable. It is never
 * synced: after a power loss it may be behind or unreadable, but it cannot be ahead.
 */
#pragma once

#include <stdint.h>

/* Returns a descriptor, or -1 with errno. */
int witness_open(const char *lmdb_path);
void witness_remove(const char *lmdb_path);
/* 0 if it has nothing to say. */
uint64_t witness_read(int fd);
void witness_write(int fd, uint64_t commit);
