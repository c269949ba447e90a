#include "store/state/stranded.h"

#include <inttypes.h>

#include "proto/messages/endpoint.h"

bool task_is_stand_in(const struct task *task)
{
	return task->replaces != 0 && task->left_node == 0;
}

bool task_may_answer(const struct task_info *task)
{
	return task_is_in_rotation(&task->task) ||
	       (task->handover == HANDOVER_PENDING && task->task.state == TASK_RUNNING && task_is_on_down_node(task));
}

static char *slot_key(const struct task *task)
{
	return xasprintf("%" PRIx64 ".%u.%" PRIx64, task->service, task->slot, task->pinned_node);
}

static void finish_handover(struct state *state, struct task_info *task, const char *key)
{
	task->handover = HANDOVER_DONE;
	name_index_remove(&state->handovers, key, task);
	if (state->observer.lease_changed)
		ARRAY_EACH(address, &task->task.addresses)
			state->observer.lease_changed(state->observer.data, address->network,
						      lease_key(task->task.id, address));
}

void stranded_follow_task(struct state *state, struct task_info *info)
{
	const struct task *task = &info->task;
	/* One that has yet to start counts too: its node may report that only after its successor's start. */
	bool hands_over = task_holds(task) && task->desired == DESIRED_SHUTDOWN && task->fault == REASON_NONE &&
			  task_reason(state, info) == REASON_NODE_DOWN;
	if (!hands_over && info->handover != HANDOVER_PENDING && (task->ready_ms == 0 || !state->handovers.lists))
		return;
	AUTO_FREE char *key = slot_key(task);
	NAME_INDEX_EACH(link, &state->handovers, key) {
		struct task_info *earlier = link->item;
		if (earlier == info ? !hands_over : task->ready_ms != 0 && earlier->order < info->order)
			finish_handover(state, earlier, key);
	}
	if (hands_over && info->handover == HANDOVER_NONE) {
		info->handover = HANDOVER_PENDING;
		name_index_add(&state->handovers, key, info, info->order);
	}
}
