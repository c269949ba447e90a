/* Has a node fetch an update's image while the old task still serves, so that a stop-first update is a short gap. */
#pragma once

#include "manager/orchestrator/pass.h"

/* Whether the task must go on running until its node has the current version's image. It asks for that if need be. */
bool prefetch_holds_back(const struct pass *pass, const struct task_info *old);
/* Returns why the node of one of these slots could not fetch the image, or NULL. */
char *prefetch_failure(const slot_array *slots);
