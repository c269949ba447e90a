/* Writing a shim's orders, and starting it. */
#pragma once

#include "agent/isolate/confine.h"
#include "agent/shim/contract.h"

/* Where a task's processes are to run. */
struct isolation {
	const struct cgroups *cgroups;
	const string_array *cgroup_paths; /* empty on a node without cgroups */
	const struct confinement *confinement;
	bool binds_memory; /* its memory is kept to fewer NUMA nodes than there are */
};

void args_add(struct buffer *args, enum shim_arg kind, const char *text);
void args_add_number(struct buffer *args, enum shim_arg kind, uint64_t number);
void args_add_affinity(struct buffer *args, const char *cpus);
/* The cgroups to enter, or with none the CPUs and, if it binds them, the memory nodes. */
void args_add_isolation(struct buffer *args, const struct isolation *isolation);

struct shim_call {
	const char *program;
	const char *service; /* and the task, for those who read ps */
	uint64_t task;
	const struct buffer *args;
	/* What it gets under each number but that of the orders. 0 is /dev/null for the first three, and else nothing.
	 */
	int fds[SHIM_FD_EXTRA + 1];
};
int shim_spawn(const struct shim_call *call, pid_t *ret, struct error *err);
