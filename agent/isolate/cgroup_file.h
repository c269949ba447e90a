/* Reading and writing the control files of a cgroup. */
#pragma once

#include "proto/base/error.h"

/* Appends the directories of the cgroups just beneath one. */
void cgroup_children(const char *directory, string_array *ret);
/* Returns the set of the threads in a cgroup and in all those beneath it. */
id_array cgroup_threads_beneath(const char *directory);

int cgroup_write(const char *directory, const char *file, const char *value, struct error *err);
/* Reads the number after `key` in a file whose lines are "KEY NUMBER". */
bool cgroup_read_field(const char *directory, const char *file, const char *key, uint64_t *ret);
/* Reads a file that holds one number. */
bool cgroup_read_number(const char *directory, const char *file, uint64_t *ret);
/* Writes the value if the file exists and has another. A failure is ignored. */
void cgroup_set(const char *directory, const char *file, const char *value);
/* An amount of memory as the kernel reads it back, in whole pages. */
char *cgroup_bytes_text(uint64_t bytes);
