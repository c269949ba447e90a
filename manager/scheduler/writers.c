#include "manager/scheduler/writers.h"

#include "proto/base/text.h"
#include "store/state/references.h"
#include "store/state/volumes.h"

static void add_writers(struct writers *writers, const struct service_info *service, const char *source)
{
	SERVICE_TASKS_EACH(task, service) {
		/* Every task of a removed service is stopping, even if it has yet to be told. */
		bool is_stopping = service->service.removed || task->task.desired != DESIRED_RUNNING;
		if (!is_stopping || !task_holds(&task->task) || task_is_on_down_node(task) ||
		    !task_writes_volume(task, source))
			continue;
		ARRAY_PUSH(&writers->by_slot, task);
		if (service->service.removed && !strstr(source, "{{") && task->task.pinned_node == 0 &&
		    !task_is_stuck(&task->task))
			writers->of_all_slots = task;
	}
}

static int compare_slots(const void *left, const void *right)
{
	const struct task *a = &(*(const struct task_info *const *)left)->task,
			  *b = &(*(const struct task_info *const *)right)->task;
	return COMPARE(a->slot, b->slot) ?: COMPARE(a->pinned_node, b->pinned_node);
}

struct writers writers_of(const struct state *state, const struct service_info *service)
{
	struct writers writers = { 0 };
	const struct container *container = service_profile(service)->spec.container;
	for (size_t i = 0; container && i < container->mounts.count; i++) {
		const struct container_mount *mount = &container->mounts.items[i];
		AUTO_ARRAY service_list users = { 0 };
		if (mount_is_named_volume(mount))
			references_collect(state, REFERS_TO_VOLUME, mount->source, &users);
		service_list_make_set(&users);
		ARRAY_EACH(user, &users)
			if (*user == service || (*user)->service.removed)
				add_writers(&writers, *user, mount->source);
	}
	ARRAY_SORT(&writers.by_slot, compare_slots);
	return writers;
}

void writers_clear(struct writers *writers)
{
	array_clear(&writers->by_slot);
}

char *writers_explain_wait(const struct writers *writers, const struct task_info *task)
{
	if (writers->by_slot.count == 0)
		return NULL;
	const struct task_info *const *found = bsearch(&task, writers->by_slot.items, writers->by_slot.count,
						       sizeof(const struct task_info *), compare_slots);
	const struct task_info *writer = found ? *found : writers->of_all_slots;
	if (!writer)
		return NULL;
	if (!found)
		return xasprintf(
			"waits for the tasks of the removed service %s to exit, since they write to its volume",
			writer->service->service.name);
	AUTO_FREE char *name = task_name(writer);
	return xasprintf("waits for the earlier %s on %s to exit, since it writes to its volume%s", name,
			 writer->node->node.name, task_is_stuck(&writer->task) ? "; it cannot be killed" : "");
}
