/* Where this process's own cgroups are. */
#pragma once

/* The directory of our cgroup in the v1 hierarchy of `controller`, or with NULL in the v2 one. NULL if there is none.
 */
char *own_cgroup_directory(const char *controller);
