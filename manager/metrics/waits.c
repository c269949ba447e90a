#include "manager/metrics/waits.h"

/* A pending task that may wait for another reason than its service's. */
struct special_task {
	uint64_t id;
	const struct task_info *task; /* safe to keep, since it stops being pending before it is freed */
	UT_hash_handle hh;
};

static bool may_have_own_reason(const struct task_info *info)
{
	const struct task *task = &info->task;
	if (task->state != TASK_PENDING || task->nominated_node != 0)
		return false;
	const struct container *container = info->profile->spec.container;
	return task->not_before_ms > task->created_ms || task->pinned_node != 0 || task->moves_to != 0 ||
	       (container && container->mounts.count > 0);
}

void waits_task_changed(struct waits *waits, const struct task_info *task)
{
	struct special_task *known = TABLE_FIND_ID(waits->special, task->task.id);
	if (known && !may_have_own_reason(task)) {
		TABLE_DELETE(waits->special, known);
		free(known);
	} else if (!known && may_have_own_reason(task)) {
		known = NEW(struct special_task);
		*known = (struct special_task){ task->task.id, task };
		TABLE_ADD_ID(waits->special, id, known);
	}
}

void waits_start_over(struct waits *waits, const struct state *state)
{
	TABLE_FREE(waits->special);
	TABLE_EACH(service, state->services)
		if (service->waiting > 0)
			SERVICE_TASKS_EACH(task, service)
				waits_task_changed(waits, task);
}

void waits_count(const struct waits *waits, const struct state *state, uint64_t wall_ms, uint64_t ret[WAIT_REASONS])
{
	memset(ret, 0, WAIT_REASONS * sizeof(*ret));
	TABLE_EACH(service, state->services) {
		ret[WAIT_ROOM_HELD] += service->nominated;
		ret[service_wait_reason(state, service)] += service->waiting - service->nominated;
	}
	TABLE_EACH(special, waits->special) {
		ret[service_wait_reason(state, special->task->service)]--;
		ret[task_wait_reason(state, special->task, wall_ms)]++;
	}
}
