#include "manager/orchestrator/one_offs.h"

#include "manager/orchestrator/eviction.h"

/* Until the task has a node, no agent holds a lease for its `ctl`. The deadline clears up after one that has died. */
static bool has_waited_too_long(const struct pass *pass, const struct task *task)
{
	return task->state == TASK_PENDING &&
	       pass_has_reached(pass, task->created_ms + spec_progress_deadline_ms(&pass->current->spec));
}

void one_off_reconcile(const struct pass *pass)
{
	ARRAY_EACH(each, &pass->slots.tasks) {
		const struct task_info *info = *each;
		/* Its agent reports the end only when `ctl` has read all the output, or is gone. */
		if (task_has_ended(&info->task) || task_is_on_down_node(info) ||
		    has_waited_too_long(pass, &info->task)) {
			pass_desire(pass, info, DESIRED_REMOVE, NULL);
			continue;
		}
		char *reason = task_is_active(&info->task) ? eviction_reason(info, pass->wall_ms, pass->wake_ms) : NULL;
		if (reason)
			pass_stop_for_reason(pass, info, REASON_EVICTED, reason);
	}
}
