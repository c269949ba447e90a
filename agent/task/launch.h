/* Starting a task under a shim. */
#pragma once

#include "agent/isolate/confine.h"
#include "agent/task/setting.h"
#include "proto/messages/messages.h"

#define TASK_ID_VARIABLE "PADDOCK_TASK"

/* Where a container is on the network. Each that is NULL is the node's own. */
struct container_network {
	const char *namespace_path;
	const char *resolv_conf, *hosts; /* the files' contents */
};

struct launch {
	uint64_t id;
	const struct task_launch *task;
	const char *node_name;
	const char *node_address;
	const char *shim_program;
	const char *directory;
	const struct cgroups *cgroups;
	const string_array *cgroup_paths;
	const struct confinement *confinement;
	bool binds_memory; /* to fewer NUMA nodes than there are */
	const char *data_dir;
	struct container_network network;
};

/* What a driver makes of a launch. */
struct start {
	struct buffer orders;
	struct task_setting setting;
	int documents_fd;  /* negative if there is none */
	char *stop_signal; /* if the service names none */
};
int process_prepare(const struct launch *launch, struct start *start, struct error *err);
int container_prepare(const struct launch *launch, struct start *start, struct error *err);

/* Makes the task's directory and cgroup, and starts its shim. `*ret_started` reaches its end once the shim has tried.
 */
int launch_task(const struct launch *launch, pid_t *ret_shim, int *ret_started, struct error *err);
