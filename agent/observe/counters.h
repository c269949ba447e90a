/* What the kernel has charged to a task: from its cgroup, and from /proc for what no cgroup counts. */
#pragma once

#include "agent/task/lifecycle.h"

struct task_counters {
	uint64_t cpu_ns; /* since its start */
	uint64_t memory_bytes;
};

/* `all` is read when it is first needed. Returns false if the task is gone. */
bool task_counters_read(const struct local_task *task, process_array *all, struct task_counters *ret);
