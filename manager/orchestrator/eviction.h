/* When a node will no longer have a task that it took. */
#pragma once

#include "store/state/state.h"

/*
 * Why an active task must leave its node, or NULL. Lowers `*wake_ms` to when that will change by itself.
 * Kubernetes' node and task affinity bind only at placement, so they are no reason.
 */
char *eviction_reason(const struct task_info *task, uint64_t wall_ms, uint64_t *wake_ms);
