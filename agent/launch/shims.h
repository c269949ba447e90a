/* Writing a shim's arguments, and starting it. */
#pragma once

#include "agent/isolate/confine.h"
#include "agent/shim/contract.h"

/* Where a task's processes are to run. */
struct isolation {
	const struct cgroups *cgroups;
	const string_array *cgroup_paths; /* empty on a node without cgroups */
	const struct confinement *confinement;
	int oom_score;
	const char *agent_cpus; /* set for a task with exclusive CPUs, which the agent's own cpuset may lack */
	bool binds_memory;      /* its memory is kept to fewer NUMA nodes than there are */
};

void args_add(struct buffer *args, enum shim_arg kind, const char *text);
void args_add_number(struct buffer *args, enum shim_arg kind, uint64_t number);
/* Removes the arguments of this kind whose value begins with `prefix`. */
void args_remove(struct buffer *args, enum shim_arg kind, const char *prefix);
/* Without it, the command would inherit the protection that the agent and its shims have. */
void args_add_oom_score(struct buffer *args, const struct isolation *isolation);
void args_add_affinity(struct buffer *args, const char *cpus);
/* Adds the cgroups to enter. Without cgroups it adds the CPUs instead, and the memory nodes if they are bound. */
void args_add_isolation(struct buffer *args, const struct isolation *isolation);

struct shim_call {
	const char *program;
	const char *service; /* this and `task` only label the process in ps */
	uint64_t task;
	const struct buffer *args;
	/*
	 * The descriptors that the shim gets, by their number there; SHIM_FD_ARGS is filled in for the caller. 0 means
	 * /dev/null for the standard streams, and closed for the others.
	 */
	int fds[SHIM_FD_EXTRA + 1];
};
int shim_spawn(const struct shim_call *call, pid_t *ret, struct error *err);

/* Returns the value of ARG_LOG_CPU: a shim may spend half of its task's CPU limit on the output. */
int shim_log_cpu(uint64_t limit_nano_cpus);
/* Tells a running shim of a new limit. */
void shim_set_log_cpu(int pidfd, uint64_t limit_nano_cpus);
