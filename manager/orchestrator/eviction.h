/* Decides when a task must leave the node that it runs on. */
#pragma once

#include "store/state/state.h"

/*
 * Returns why an active task must leave its node, or NULL. Lowers `*wake_ms` to the time when a toleration runs out.
 * Kubernetes' node and task affinity apply only at placement, so they never evict.
 */
char *eviction_reason(const struct task_info *task, uint64_t wall_ms, uint64_t *wake_ms);
