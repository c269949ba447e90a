/* One file of a cgroup. */
#pragma once

#include "proto/base/error.h"

int cgroup_write(const char *directory, const char *file, const char *value, struct error *err);
/* NULL if there is no such file. */
char *cgroup_read(const char *directory, const char *file);
/* The number after `key`, in a file of lines "KEY NUMBER". */
bool cgroup_read_field(const char *directory, const char *file, const char *key, uint64_t *ret);
/* Of a file that is one number. */
bool cgroup_read_number(const char *directory, const char *file, uint64_t *ret);
