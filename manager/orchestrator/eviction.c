#include "manager/orchestrator/eviction.h"

#include "proto/base/text.h"
#include "proto/placement/suitability.h"
#include "store/state/room.h"

static int compare_claims(const void *left, const void *right)
{
	const struct task_info *a = *(const struct task_info *const *)left,
			       *b = *(const struct task_info *const *)right;
	int order = COMPARE(b->profile->spec.priority, a->profile->spec.priority);
	if (order == 0)
		order = COMPARE(a->task.created_ms, b->task.created_ms);
	return order != 0 ? order : COMPARE(a->task.id, b->task.id);
}

/* Whether the task still fits. A node that now offers less keeps its tasks by priority and then by age. */
static bool keeps_its_room(const struct task_info *task)
{
	const struct node_info *node = task->node;
	if (!task->task.held && !room_is_overcommitted(node))
		return true;
	AUTO(allocations_clear) struct allocations kept;
	allocations_init(&kept);
	if (!room_has_holdings(node, &kept, &task->profile->spec, task_held(&task->task)))
		return false;
	if (!room_is_overcommitted(node))
		return true;
	AUTO_ARRAY ARRAY(const struct task_info *) claims = { 0 };
	NODE_TASKS_EACH(each, node)
		if (task_is_active(&each->task))
			ARRAY_PUSH(&claims, each);
	ARRAY_SORT(&claims, compare_claims);
	ARRAY_EACH(claim, &claims) {
		const struct service_spec *spec = &(*claim)->profile->spec;
		bool fits = room_fits(node, &kept, spec) &&
			    room_has_holdings(node, &kept, spec, task_held(&(*claim)->task));
		if (*claim == task)
			return fits;
		if (fits)
			allocations_count(&kept, &(*claim)->task, (*claim)->profile, +1);
	}
	return true;
}

char *eviction_reason(const struct task_info *task, uint64_t wall_ms, uint64_t *wake_ms)
{
	if (!task->node)
		return NULL;
	const struct node *node = &task->node->node;
	if (node->state == NODE_DOWN)
		return xasprintf("its node %s is down", node->name);
	/* A replica that serves is not evicted by a drain, but moved as its update policy says. */
	if (node->availability == AVAILABILITY_DRAIN &&
	    (task->service->service.mode != MODE_REPLICATED || !task_is_serving(task)))
		return xasprintf("its node %s is drained", node->name);
	const struct constraint *unmet = constraints_unmet(&task->profile->constraints, node);
	if (unmet)
		return xasprintf("its node %s no longer meets %s", node->name, unmet->text);
	if (!agent_understands(task->profile, node)) {
		struct buffer reason = { 0 };
		version_need_write(task->profile->agent_need, &reason);
		buffer_printf(&reason, ", and the agent on %s is now older (%s)", node->name, agent_release(node));
		return buffer_take_text(&reason);
	}
	if (!privileges_fit(task->profile, node))
		return xasprintf("the agent on %s no longer has --allow-privileged", node->name);
	if (!encryption_fits(task->profile, node))
		return xasprintf("its network is encrypted, and %s can no longer encrypt", node->name);
	const struct taint *taint = NULL;
	uint64_t evicted_ms = eviction_time(task->profile, node, task->task.assigned_ms, &taint);
	if (evicted_ms <= wall_ms) {
		struct buffer reason = { 0 };
		buffer_printf(&reason, "its node %s has the taint ", node->name);
		taint_write(taint, &reason);
		return buffer_take_text(&reason);
	}
	*wake_ms = MIN(*wake_ms, evicted_ms);
	return keeps_its_room(task) ? NULL : xasprintf("its node %s no longer offers what it holds", node->name);
}
