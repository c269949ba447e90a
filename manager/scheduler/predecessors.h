/* How an earlier task of a slot bears on the pending one: its node may have returned, or it may refuse to die. */
#pragma once

#include "manager/scheduler/placer.h"

/*
 * Settles a pending stand-in whose predecessor's node has returned, and returns whether it is one. The stand-in is
 * dropped, unless a task that was placed meanwhile must be kept apart from the predecessor, which is then stopped.
 */
bool predecessor_has_returned(struct placer *placer, const struct task *task, struct plan *plan);

/* An earlier task of the slot that cannot be killed and holds something that a successor may need; or NULL. */
const struct task_info *predecessor_stuck(const struct task_info *task);
/* Whether no successor may start anywhere until it has ended, as both would write to one volume. */
bool predecessor_bars_all_nodes(const struct task_info *stuck);
/* Says why the successor waits. `refusal` is why no other node takes it, and may be NULL. */
char *predecessor_explain_wait(const struct task_info *stuck, const char *refusal);
