/* Tasks' cgroups, on v2, v1 and hybrid hosts. They all lie in paddock-NODE_ID, beneath the cgroup we were started in.
 */
#pragma once

#include "proto/model/node.h"

struct cgroups {
	int enforcement;
	string_array roots; /* cpuset, memory and cpu on v1; one for all on v2; none for affinity alone */
	char *all_cpus, *all_mems;
};

/* Never fails: without cgroups of our own the enforcement is affinity, and `why_not` says why. */
void cgroups_open(struct cgroups *cgroups, uint64_t node, struct error *why_not);
/* If no task is left, gives the cgroup that we were started in back as we found it. */
void cgroups_close(const struct cgroups *cgroups);

/* A task's cgroup is one directory a root. The first has its cpuset. */
void cgroup_paths(const struct cgroups *cgroups, uint64_t task, string_array *ret);
int cgroup_make(const struct cgroups *cgroups, const string_array *paths, const char *cpus,
		const struct resources *limits, struct error *err);
/* The file through which a process with one thread enters. */
char *cgroup_door(const struct cgroups *cgroups, const char *path);

/* These need only the paths, so they work on the cgroups of an earlier run too. */
int cgroup_set_cpus(const string_array *paths, const char *cpus, struct error *err);
bool cgroup_saw_oom_kill(const string_array *paths);
/* Kills what is in it. Returns true once it is gone; until then, call it again. */
bool cgroup_destroy(const string_array *paths);
