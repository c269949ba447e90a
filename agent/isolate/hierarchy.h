/* Finds the directories of the agent's own cgroups. */
#pragma once

#include "proto/base/error.h"
#include "proto/base/memory.h"

/*
 * Returns the directory of our cgroup in the v1 hierarchy of `controller`, or in the v2 hierarchy if `controller` is
 * NULL. Returns NULL if there is no such hierarchy.
 */
char *own_cgroup_directory(const char *controller);
/* Adds that directory for each controller that has one. It reads the table of mounts, which is dear, only once. */
void own_cgroup_directories(const char *const *controllers, size_t count, string_array *ret);
/* Returns the directory of any cgroup, given as /proc/PID/cpuset has it, in the hierarchy with cpusets. May be NULL. */
char *cpuset_directory(const char *cgroup);

/*
 * On v2, treats `cgroup` as our own, although the agent stays outside it. A cgroup with tasks beneath it admits no
 * process, so this is what lets a service manager restart the agent in its usual cgroup. It does nothing on v1.
 */
int cgroup_parent_choose(const char *cgroup, struct error *err);
bool cgroup_parent_is_chosen(void);
