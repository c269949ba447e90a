/* The options of mount(8): those that become flags, and those that the kernel knows for each file system. */
#pragma once

#include "proto/base/error.h"

enum file_system { FILE_SYSTEM_OTHER, FILE_SYSTEM_BIND, FILE_SYSTEM_TMPFS, FILE_SYSTEM_NFS, FILE_SYSTEM_CIFS };
enum file_system file_system_named(const char *type);

/* Returns whether the option is one that every file system has, such as `ro`. If so, it edits the flags of mount(2). */
bool mount_flag_apply(const char *option, unsigned long *flags);
/* Whether the file system has an option of that name, whatever its value. */
bool mount_option_is_known(enum file_system kind, const char *option);
/* Checks NAME or NAME=VALUE. With `is_sloppy` an unknown name passes, as do all of FILE_SYSTEM_OTHER's. */
int mount_option_check(enum file_system kind, const char *option, bool is_sloppy, struct error *err);
