/* Tasks' cgroups, on v2, v1 and hybrid hosts. They all lie in paddock-NODE_ID, beneath the cgroup we were started in.
 */
#pragma once

#include "proto/model/node.h"

/* The order of the roots on v1. The last may be missing. */
enum v1_controller { V1_CPUSET, V1_MEMORY, V1_CPU, V1_HUGETLB };

struct cgroups {
	int enforcement;
	string_array roots; /* one for all controllers on v2; none for affinity alone */
	bool limits_hugepages;
};

/* Never fails: without cgroups of our own the enforcement is affinity, and `why_not` says why. */
void cgroups_open(struct cgroups *cgroups, uint64_t node, struct error *why_not);
/* If no task is left, gives the cgroup that we were started in back as we found it. */
void cgroups_close(const struct cgroups *cgroups);

/* A task's cgroup is one directory a root. The first has its cpuset. */
void cgroup_paths(const struct cgroups *cgroups, uint64_t task, string_array *ret);
int cgroup_make(const struct cgroups *cgroups, const string_array *paths, struct error *err);
int cgroup_make_with_parent(const char *path, struct error *err);
/* On v1 a CPU that was offline does not come back to our cpuset by itself, and so cannot be given to tasks. */
void cgroups_refresh(const struct cgroups *cgroups);
/* The file through which a process with one thread enters. */
char *cgroup_entry_file(const struct cgroups *cgroups, const char *path);

/* These need only the paths, so they work on the cgroups of an earlier run too. */
void cgroup_members(const string_array *paths, id_array *pids);
/* Whether the process is in them, or beneath them. */
bool cgroup_holds(const string_array *paths, pid_t pid);
void cgroup_admit(const string_array *paths, pid_t pid);
bool cgroup_saw_oom_kill(const string_array *paths);
/* Kills what is in it. Returns true once it is gone; until then, call it again. */
bool cgroup_destroy(const string_array *paths);
