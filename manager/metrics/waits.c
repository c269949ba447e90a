#include "manager/metrics/waits.h"

#include "proto/base/text.h"
#include "store/state/volumes.h"

const struct enum_name wait_reason_names[] = {
	{ WAIT_QUEUED, "queued" },
	{ WAIT_RESTART_DELAY, "restart-delay" },
	{ WAIT_ROOM_HELD, "room-held" },
	{ WAIT_VOLUME, "volume" },
	{ WAIT_NO_NODE_FITS, "no-node-fits" },
	{ WAIT_NEVER_FITS, "never-fits" },
	{ 0 },
};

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

/* The scheduler leaves a message only once it has found no node. */
static enum wait_reason wait_reason_of(const char *message, enum task_reason reason)
{
	return text_is_empty(message) ? WAIT_QUEUED : reason == REASON_NEVER_FITS ? WAIT_NEVER_FITS : WAIT_NO_NODE_FITS;
}

static enum wait_reason shared_reason(const struct state *state, const struct service_info *service)
{
	return wait_reason_of(service->service.waiting_message, service_waiting_reason(state, service));
}

static enum wait_reason own_reason(const struct state *state, const struct task_info *task, uint64_t wall_ms)
{
	if (task->task.not_before_ms > wall_ms)
		return WAIT_RESTART_DELAY;
	return task->task.message && volume_home(state, task)
		       ? WAIT_VOLUME
		       : wait_reason_of(task_message(task), task_reason(state, task));
}

void waits_count(const struct waits *waits, const struct state *state, uint64_t wall_ms, uint64_t ret[WAIT_REASONS])
{
	memset(ret, 0, WAIT_REASONS * sizeof(*ret));
	TABLE_EACH(service, state->services) {
		ret[WAIT_ROOM_HELD] += service->nominated;
		ret[shared_reason(state, service)] += service->waiting - service->nominated;
	}
	TABLE_EACH(special, waits->special) {
		ret[shared_reason(state, special->task->service)]--;
		ret[own_reason(state, special->task, wall_ms)]++;
	}
}
