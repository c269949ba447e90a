/* Reading files, replacing them atomically, and making, listing and locking directories. */
#pragma once

#include "proto/base/buffer.h"
#include "proto/base/error.h"

/* Appends the content to `out`; more than `limit` bytes is an error. */
int file_read(const char *path, size_t limit, struct buffer *out, struct error *err);
int file_read_fd(int fd, const char *name, size_t limit, struct buffer *out, struct error *err);
/* Returns the content of a small file without its surrounding blanks, or NULL if it cannot be read. */
char *file_read_trimmed(const char *path);
char *file_read_trimmed_in(const char *directory, const char *name);
int file_write_all(int fd, const void *data, size_t size);
/* Replaces a file atomically and durably, so a crash leaves the old content or the new. Its mode is 0600. */
int file_replace(const char *path, struct bytes content, struct error *err);
int file_rename_durably(const char *from, const char *to, struct error *err);
bool file_exists(const char *path);
/*
 * Opens a path as if the directory `root` were /, so that no link or ".." leads out of it. With AT_FDCWD it is an
 * ordinary open. These two return -1 and set errno on failure.
 */
int file_open_in_root(int root, const char *path, int flags);
/* Opens what a descriptor from O_PATH refers to. */
int file_reopen(int found, int flags);

/* Makes a directory with mode 0700, and any missing parents with mode 0755. */
int directory_make(const char *path, struct error *err);
int directory_sync(const char *path, struct error *err);
/* Appends the names, without "." and "..". */
int directory_list(const char *path, string_array *names);
void directory_remove(const char *path);
/* Makes `path` and locks it for the life of this process. The file `lock` in it holds our pid. */
int directory_claim(const char *path, struct error *err);
/*
 * Whether another process has claimed the directory. Never call it on one that we have claimed: closing the lock file
 * would release our lock.
 */
bool directory_is_claimed(const char *path);
/* Opens the lock file of a directory that we have not claimed, or returns -1. */
int directory_lock_open(const char *path);
/* Whether a daemon of release 1.0.0 holds that lock. It locks the whole file, and later releases only the first byte.
 */
bool directory_lock_is_of_first_release(int lock);

/* The path of a program installed beside the running one. */
char *program_beside_us(const char *name);

/* Raises our limit on open files, and returns the original one, which programs that use select() need. */
uint64_t file_limit_raise(void);
