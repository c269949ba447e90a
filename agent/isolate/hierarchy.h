/* Where this process's own cgroups are. */
#pragma once

#include "proto/base/error.h"

/* The directory of our cgroup in the v1 hierarchy of `controller`, or with NULL in the v2 one. NULL if there is none.
 */
char *own_cgroup_directory(const char *controller);

/*
 * On v2, makes `cgroup` count as our own, though we stay out of it. A cgroup with tasks beneath it takes no process,
 * so this is what lets a service manager start us again in the same place. With v1 controllers it does nothing.
 */
int cgroup_parent_choose(const char *cgroup, struct error *err);
bool cgroup_parent_is_chosen(void);
