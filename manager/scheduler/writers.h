/*
 * Keeps a task from starting while its predecessor is still stopping on one of its volumes. The orchestrator sees to
 * that within a service, but it cannot see a service that was removed, and does not wait for a node that is down.
 */
#pragma once

#include "store/state/state.h"

/* The stopping tasks that write to the volumes of one service's current version. */
struct writers {
	task_array by_slot;
	const struct task_info *of_all_slots; /* one of a removed service, on a volume that every slot mounts */
};

struct writers writers_of(const struct state *state, const struct service_info *service);
void writers_clear(struct writers *writers);
/* Returns why the pending task must wait for one of them, or NULL if it need not. */
char *writers_explain_wait(const struct writers *writers, const struct task_info *task);
