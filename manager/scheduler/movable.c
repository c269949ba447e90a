#include "manager/scheduler/movable.h"

#include "manager/scheduler/quota.h"
#include "manager/scheduler/rebalance.h"
#include "proto/base/text.h"
#include "store/state/volumes.h"

enum obstacle {
	CAN_MOVE,
	HAS_VOLUME,
	IS_NOT_REPLICATED,
	IS_CHANGING,
	LACKS_QUOTA,
	FITS_NOWHERE,
	IS_ON_HELD_NODE,
	OBSTACLES
};

/* Each follows "tasks cannot move:". */
static const char *const obstacle_words[OBSTACLES] = {
	[HAS_VOLUME] = "with a volume",
	[IS_NOT_REPLICATED] = "of jobs, gangs or global services",
	[IS_CHANGING] = "starting, or in an update or a move",
	[LACKS_QUOTA] = "with no quota to spare for a successor",
	[FITS_NOWHERE] = "with no room for a successor",
	[IS_ON_HELD_NODE] = "on nodes where room is held for another service",
};

static bool fits_somewhere(const struct round *round, const struct service_spec *spec)
{
	ARRAY_EACH(candidate, &round->candidates)
		if (candidate->node->state == NODE_READY && room_fits(candidate->info, candidate->allocated, spec))
			return true;
	return false;
}

static enum obstacle service_obstacle(const struct round *round, const struct service_info *service)
{
	const struct profile *profile = service_profile(service);
	if (service->service.mode != MODE_REPLICATED || service->gang_key)
		return IS_NOT_REPLICATED;
	if (service_is_moving(service) || service->restarts_waiting > 0 ||
	    service->service.rollout.state == ROLLOUT_UPDATING)
		return IS_CHANGING;
	if (quota_test(round, &(struct quota_ask){ profile, 1 }, 1, NULL).bound)
		return LACKS_QUOTA;
	return fits_somewhere(round, &profile->spec) ? CAN_MOVE : FITS_NOWHERE;
}

/* Two tasks must not write to one volume at once, so a writer would be stopped first even if its volume is shared. */
static enum obstacle task_obstacle(const struct state *state, const struct task_info *task)
{
	return volume_home(state, task) || task_writes_volume(task, NULL) ? HAS_VOLUME
	       : task_is_serving(task)                                    ? CAN_MOVE
									  : IS_CHANGING;
}

static int compare_movable(const void *left, const void *right)
{
	const struct task_info *a = *(const struct task_info *const *)left,
			       *b = *(const struct task_info *const *)right;
	int order = strverscmp(a->node->node.name, b->node->node.name)
			    ?: COMPARE(a->profile->spec.priority, b->profile->spec.priority);
	order = order ?: COMPARE(b->service->order, a->service->order);
	order = order ?: strcmp(text_or(task_held(&a->task)->mems, ""), text_or(task_held(&b->task)->mems, ""));
	return order ?: COMPARE(b->order, a->order);
}

bool tasks_move_alike(const struct task_info *a, const struct task_info *b)
{
	const struct holdings *ours = task_held(&a->task), *theirs = task_held(&b->task);
	/* Where the CPUs and devices of a task lie is known only if it is aligned with one NUMA node. */
	bool is_placed_alike = ours->mems ? text_equal(ours->mems, theirs->mems) && !strpbrk(ours->mems, ",-")
					  : !theirs->mems && !ours->cpus && ours->devices.count == 0;
	return a->node == b->node && a->profile == b->profile && is_placed_alike;
}

char *movable_list(const struct state *state, uint64_t wall_ms, const id_array *held_nodes, task_array *ret)
{
	AUTO(round_end) struct round round = round_begin(state, wall_ms);
	size_t counts[OBSTACLES] = { 0 };
	TABLE_EACH(service, state->services) {
		if (service->service.removed)
			continue;
		enum obstacle of_service = service_obstacle(&round, service);
		SERVICE_TASKS_EACH(task, service) {
			if (!task_holds(&task->task) || !task_is_active(&task->task) || task_is_on_down_node(task))
				continue;
			enum obstacle obstacle = task_obstacle(state, task) ?: of_service;
			if (obstacle == CAN_MOVE && id_set_has(held_nodes, task->task.node))
				obstacle = IS_ON_HELD_NODE;
			counts[obstacle]++;
			if (obstacle == CAN_MOVE)
				ARRAY_PUSH(ret, task);
		}
	}
	ARRAY_SORT(ret, compare_movable);
	struct buffer words = { 0 };
	for (size_t obstacle = CAN_MOVE + 1; obstacle < OBSTACLES; obstacle++)
		if (counts[obstacle] > 0)
			buffer_printf(&words, "%s%zu %s",
				      words.size > 0 ? ", " : "tasks cannot move: ", counts[obstacle],
				      obstacle_words[obstacle]);
	return buffer_take_text(&words);
}
