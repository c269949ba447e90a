/* Keeping every task on its CPUs and memory nodes, as the shared pool moves and as others meddle. */
#pragma once

#include "agent/isolate/confine.h"
#include "agent/launch/shims.h"
#include "agent/task/runner.h"

/* Where a task belongs now. */
struct task_cpuset {
	hwloc_bitmap_t cpus, mems;
	char *cpus_text, *mems_text;
	struct confinement confinement;
	struct isolation isolation; /* points into this struct, which therefore must not be copied */
};
void task_cpuset_find(const struct runner *runner, const struct local_task *task, struct task_cpuset *ret);
void task_cpuset_clear(struct task_cpuset *cpuset);

/*
 * Recomputes the shared pool, and moves the shared tasks onto it. The agent and its shims go to the reserved
 * CPUs, or else along with them.
 */
void pool_update(struct runner *runner);
/* Compares every task with the kernel, and puts right what has drifted. */
void pool_repair(struct runner *runner, process_array *processes);
