#pragma once

#include "proto/base/buffer.h"
#include "proto/base/error.h"

/* Appends the content to `out`; more than `limit` bytes is an error. */
int file_read(const char *path, size_t limit, struct buffer *out, struct error *err);
int file_read_fd(int fd, const char *name, size_t limit, struct buffer *out, struct error *err);
/* A small file without its surrounding blanks, or NULL. */
char *file_read_trimmed(const char *path);
int file_write_all(int fd, const void *data, size_t size);
/* After a crash the file is whole, old or new. It is readable by its owner alone. */
int file_replace(const char *path, struct bytes content, struct error *err);
int file_rename_durably(const char *from, const char *to, struct error *err);
bool file_exists(const char *path);

/* Makes missing parents too. The directory itself is made for its owner alone. */
int directory_make(const char *path, struct error *err);
int directory_sync(const char *path, struct error *err);
/* Appends the names, without "." and "..". */
int directory_list(const char *path, string_array *names);
void directory_remove(const char *path);
/* Makes `path` and locks it for the life of this process. The file `lock` in it holds our pid. */
int directory_claim(const char *path, struct error *err);
/* By another process. Never ask of a directory that we have claimed. */
bool directory_is_claimed(const char *path);

/* The path of a program installed beside the running one. */
char *program_beside_us(const char *name);

/* Raises our limit on open files, and returns the one that we began with: programs that use select() need it. */
uint64_t file_limit_raise(void);
