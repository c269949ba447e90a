/*
 * A commit mark is a small file beside an LMDB file, named FILE-witness, with the number of a commit that is known to
 * be durable. It shows when LMDB has silently gone back to an earlier commit. It is never synced, so after a power loss
 * it may be behind or unreadable, but it cannot be ahead.
 */
#pragma once

#include <stdint.h>

/* Returns a descriptor, or -1 with errno. */
int commit_mark_open(const char *lmdb_path);
void commit_mark_remove(const char *lmdb_path);
/* Returns the commit's number, or 0 if the file is empty or torn. */
uint64_t commit_mark_read(int fd);
void commit_mark_write(int fd, uint64_t commit);
