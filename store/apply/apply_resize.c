/* Resizing tasks in place. A task that cannot be resized stays at its version, and the update replaces it. */
#include "proto/base/text.h"
#include "store/apply/apply.h"
#include "store/state/sizes.h"

static bool has_room_held(const struct state *state, struct resizing *resizing, const struct node_info *node)
{
	if (!resizing->knows_held_nodes) {
		TABLE_EACH(service, state->services)
			for (const struct task_info *task = service->nominated > 0 ? service->tasks : NULL; task;
			     task = task->next_in_service)
				if (task->task.state == TASK_PENDING)
					ARRAY_PUSH(&resizing->held_nodes, task->task.nominated_node);
		id_array_make_set(&resizing->held_nodes);
		resizing->knows_held_nodes = true;
	}
	return id_set_has(&resizing->held_nodes, node->node.id);
}

/* Only the scheduler knows how much of a node's free room is held, so no task grows on such a node. */
static bool fits(const struct state *state, struct resizing *resizing, const struct task_info *task)
{
	struct task_size size = spec_size(&service_profile(task->service)->spec);
	return task_may_resize(task, &size) &&
	       !(task_would_grow(task, &size) && has_room_held(state, resizing, task->node));
}

/* Marks the task as changed, so that its agent is sent the assignment again. */
static void announce(struct applying *applying, struct task_info *task)
{
	tables_begin_task_change(task);
	tables_end_task_change(applying->state, task);
}

bool apply_resize(struct applying *applying, struct resizing *resizing, struct task_info *task)
{
	const struct service_spec *spec = &task->profile->spec, *next_spec = &service_profile(task->service)->spec;
	if (!specs_differ_in_size(spec, next_spec))
		return true;
	struct task_size now = spec_size(spec), next = spec_size(next_spec);
	if (!fits(applying->state, resizing, task))
		return false;
	if (!size_lowers_memory(&now, &next) || task->node->node.description.simulated)
		return true;
	if (task_is_serving(task) && !task->task.is_outgoing) {
		ARRAY_PUSH(&task->service->service.shrinking, task->task.id);
		announce(applying, task);
	}
	return false;
}

void apply_shrink_answer(struct applying *applying, struct task_info *task, const struct shrink_answer *answer)
{
	struct service *service = &task->service->service;
	if (!answer || answer->version != service_current(service)->number || !task_awaits_shrink(task))
		return;
	/* The node may have filled up or changed since it was asked. */
	struct resizing resizing = { 0 };
	bool goes_on = !answer->refusal && fits(applying->state, &resizing, task) &&
		       apply_task_may_stay(applying->state, task);
	array_clear(&resizing.held_nodes);
	if (goes_on) {
		apply_task_goes_on(applying, task);
		return;
	}
	uint64_t *listed = service->shrinking.items;
	while (*listed != task->task.id)
		listed++;
	ARRAY_REMOVE(&service->shrinking, listed);
	AUTO_FREE char *name = task_name(task);
	AUTO_FREE char *why = text_shorten(xstrdup(text_or(answer->refusal, "its new size no longer fits on its node")),
					   LONGEST_TASK_MESSAGE);
	task_add_event(&task->task, applying->now_ms, "is not resized: %s", why);
	apply_event(applying, "task", name, "is to be replaced, not resized: %s", why);
	announce(applying, task);
}

void apply_shrinks_end(struct applying *applying, struct service_info *service)
{
	AUTO_ARRAY id_array asked = service->service.shrinking;
	service->service.shrinking = (id_array){ 0 };
	ARRAY_EACH(id, &asked) {
		struct task_info *task = state_task(applying->state, *id);
		if (task && task_is_active(&task->task) && task->profile != service_profile(service))
			announce(applying, task);
	}
}
