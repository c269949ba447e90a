#include "manager/scheduler/gang_hold.h"

typedef ARRAY(struct task_info) task_copies;

/* Appends a copy of each stopped member whose slot has no successor yet, made to look like that successor. */
static void add_successors(const struct service_info *service, task_copies *ret)
{
	uint32_t replicas = service->service.replicas;
	AUTO_FREE const struct task_info **newest = xcalloc(replicas + 1, sizeof(void *));
	SERVICE_TASKS_EACH(task, service) {
		uint32_t slot = task->task.slot;
		if (slot <= replicas && (!newest[slot] || newest[slot]->task.state != TASK_PENDING))
			newest[slot] = task;
	}
	for (uint32_t slot = 1; slot <= replicas; slot++) {
		if (!newest[slot] || newest[slot]->task.desired == DESIRED_RUNNING)
			continue;
		*ARRAY_ADD(ret) = (struct task_info){
			.task = { .id = newest[slot]->task.id, .service = service->service.id, .slot = slot },
			.service = newest[slot]->service,
			.profile = service_profile(service)
		};
	}
}

static int compare_members(const void *a, const void *b)
{
	const struct task_info *left = *(const struct task_info *const *)a,
			       *right = *(const struct task_info *const *)b;
	return COMPARE(left->service->order, right->service->order) ?: COMPARE(left->task.slot, right->task.slot);
}

bool gang_find_hold(struct hold *hold, struct round *round, const struct service_info *service,
		    struct gang_decision *decision)
{
	const struct gang_survey *gang = &decision->gang;
	/* Members exit one by one, and the room that the first leave is of use only with that of the others. */
	AUTO_ARRAY task_copies successors = { 0 };
	for (size_t i = 0; gang->absent > 0 && i < gang->services.count; i++)
		add_successors(gang->services.items[i], &successors);
	if (decision->verdict == GANG_IS_UNSETTLED && successors.count == 0)
		return false;
	AUTO_ARRAY task_array tasks = { 0 };
	ARRAY_EACH(task, &decision->pending)
		ARRAY_PUSH(&tasks, *task);
	ARRAY_EACH(successor, &successors)
		ARRAY_PUSH(&tasks, successor);
	if (successors.count > 0)
		ARRAY_SORT(&tasks, compare_members);
	struct claim claim = { service, &tasks, MIN(gang->needed, tasks.count), gang->name, successors.count > 0 };
	return tasks.count > 0 && hold_find(hold, round, &claim, &decision->checks);
}
