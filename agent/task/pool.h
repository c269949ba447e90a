/* Keeping every task on its CPUs and memory nodes, as the shared pool moves and as others meddle. */
#pragma once

#include "agent/isolate/confine.h"
#include "agent/task/runner.h"

/* Where a task belongs now. */
struct place {
	hwloc_bitmap_t cpus, mems;
	char *cpus_text, *mems_text;
	struct confinement confinement;
};
void place_find(const struct runner *runner, const struct local_task *task, struct place *ret);
void place_clear(struct place *place);

/*
 * Recomputes the shared pool, and moves the shared tasks onto it. The agent and its shims go to the reserved
 * CPUs, or else along with them.
 */
void pool_update(struct runner *runner);
/* Compares every task with the kernel, and puts right what has drifted. */
void pool_repair(struct runner *runner, process_array *processes);
