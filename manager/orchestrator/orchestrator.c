#include "manager/orchestrator/orchestrator.h"

#include "manager/orchestrator/eviction.h"
#include "manager/orchestrator/restart.h"
#include "manager/orchestrator/scale_down.h"
#include "proto/base/text.h"
#include "proto/model/suitability.h"

struct pass {
	const struct state *state;
	const struct service *service;
	const struct service_version *current;
	const struct profile *profile;
	struct slots slots;
	uint64_t wall_ms;
	struct plan *plan;
	uint64_t *wake_ms;
};

static bool has_room(const struct pass *pass)
{
	return plan_size(pass->plan) < PLAN_SLICE;
}

/* Takes `message`. */
static void desire(const struct pass *pass, const struct task_info *task, enum desired_state desired, char *message)
{
	if ((int)desired > task->task.desired)
		*ARRAY_ADD(&pass->plan->desires) =
			(struct desire){ task->task.id, desired, text_shorten(message, LONGEST_TASK_MESSAGE) };
	else
		free(message);
}

static void remove_slot(const struct pass *pass, const struct slot *slot, const char *why)
{
	for (size_t i = 0; i < slot->count; i++)
		desire(pass, slot->tasks[i], DESIRED_REMOVE, xstrdup(why));
}

static struct task *add_task(const struct pass *pass, uint32_t slot, uint64_t pinned_node)
{
	struct task *task = ARRAY_ADD(&pass->plan->new_tasks);
	*task = (struct task){
		.service = pass->service->id, .version = pass->current->number, .slot = slot, .pinned_node = pinned_node
	};
	return task;
}

static char *reason_to_stop(const struct pass *pass, const struct task_info *task)
{
	char *reason = eviction_reason(task, pass->wall_ms, pass->wake_ms);
	/* One that serves waits its turn in the update. */
	return reason || task_is_current(task) || task_is_serving(task)
		       ? reason
		       : xasprintf("replaced by version %u", pass->current->number);
}

static bool is_given_up(const struct pass *pass, const struct task_info *head)
{
	return task_is_current(head) && task_ended_by_itself(&head->task) &&
	       !restart_is_due(&pass->current->spec.restart, &head->task);
}

static void trim_history(const struct pass *pass, const struct slot *slot, size_t added)
{
	size_t records = slot->count + added;
	for (size_t i = 0; i < slot->count && records > pass->state->cluster.settings.task_history; i++) {
		if (task_has_ended(&slot->tasks[i]->task) && (added > 0 || slot->tasks[i] != slot->head)) {
			desire(pass, slot->tasks[i], DESIRED_REMOVE, NULL);
			records--;
		}
	}
}

static void tend_slot(const struct pass *pass, const struct slot *slot)
{
	const struct task_info *head = slot->head;
	bool replace = !task_is_active(&head->task) && !slot->stopping && !is_given_up(pass, head);
	char *reason = task_is_active(&head->task) ? reason_to_stop(pass, head) : NULL;
	if (reason)
		desire(pass, head, DESIRED_SHUTDOWN, reason);
	if (replace) {
		desire(pass, head, DESIRED_SHUTDOWN, NULL);
		restart_carry_over(&pass->current->spec.restart, &head->task,
				   add_task(pass, head->task.slot, head->task.pinned_node));
	}
	trim_history(pass, slot, replace);
}

/* Stops one outdated task at a time, and only while as many run as did when the update began. */
static uint64_t advance_update(const struct pass *pass, const slot_array *slots)
{
	const struct task_info *outdated = NULL;
	size_t good = 0;
	uint64_t wake_ms = NEVER;
	ARRAY_EACH(slot, slots) {
		const struct task_info *head = (*slot)->head;
		if ((*slot)->stopping || head->task.state == TASK_ASSIGNED)
			return NEVER;
		uint64_t proven_ms = head->task.started_ms + PROVEN_AFTER_MS;
		if (!task_is_serving(head))
			good += head->task.state == TASK_COMPLETE && is_given_up(pass, head);
		else if (task_is_current(head) && proven_ms > pass->wall_ms)
			wake_ms = MIN(wake_ms, proven_ms);
		else
			good++;
		if (!outdated && task_is_serving(head) && !task_is_current(head))
			outdated = head;
	}
	if (!outdated)
		return NEVER;
	if (good < MIN(pass->service->rollout.floor, slots->count))
		return wake_ms;
	desire(pass, outdated, DESIRED_SHUTDOWN, xasprintf("replaced by version %u", pass->current->number));
	return NEVER;
}

/* Opens a slot, once its last holder is gone. Returns whether it was free. */
static bool claim_slot(const struct pass *pass, uint32_t number, uint64_t pinned_node)
{
	const struct slot *slot = slots_find(&pass->slots, number, pinned_node);
	if (!slot || (!slot->live && !slot->stopping))
		add_task(pass, number, pinned_node);
	return !slot || !slot->live;
}

static void size_replicated(const struct pass *pass, slot_array *kept)
{
	ARRAY_EACH(slot, &pass->slots.all)
		if (slot->live)
			ARRAY_PUSH(kept, slot);
	size_t wanted = pass->service->replicas, have = kept->count;
	for (uint32_t number = 1; have < wanted && has_room(pass); number++)
		have += claim_slot(pass, number, 0);
	if (have <= wanted)
		return;
	/* Each choice looks at every node, and a plan must not hold up Raft.  */
	enum { NODE_VISITS_A_PLAN = 2000000 };
	size_t most = MIN(PLAN_SLICE, 1 + NODE_VISITS_A_PLAN / (1 + HASH_COUNT(pass->state->nodes)));
	AUTO_ARRAY slot_array victims = { 0 };
	scale_down_choose(pass->state, pass->profile, kept, MIN(have - wanted, most), &victims);
	ARRAY_EACH(victim, &victims)
		remove_slot(pass, *victim, "scaled down");
}

/* On a node that takes no new task of the service, the one that is there stays until it must leave. */
static void tend_stranded(const struct pass *pass, const struct slot *slot, const struct node_info *node)
{
	const struct task_info *head = slot->head;
	bool is_down = node && node->node.state == NODE_DOWN && node->node.availability != AVAILABILITY_DRAIN;
	if (is_down && head->task.state != TASK_PENDING)
		return;
	AUTO_FREE char *reason =
		task_is_active(&head->task) ? eviction_reason(head, pass->wall_ms, pass->wake_ms) : NULL;
	bool is_unwanted = !node || head->task.state == TASK_PENDING || head->task.desired != DESIRED_RUNNING ||
			   (!task_is_current(head) && !node_is_selected(pass->profile, &node->node));
	if (reason || is_unwanted)
		remove_slot(pass, slot, text_or(reason, "its node no longer suits the service"));
}

static void size_global(const struct pass *pass, slot_array *kept)
{
	ARRAY_EACH(slot, &pass->slots.all) {
		const struct node_info *node = state_node(pass->state, slot->head->task.pinned_node);
		if (slot->live && node && node_suits(pass->profile, &node->node))
			ARRAY_PUSH(kept, slot);
		else if (slot->live)
			tend_stranded(pass, slot, node);
	}
	TABLE_EACH(node, pass->state->nodes)
		if (has_room(pass) && node_suits(pass->profile, &node->node))
			claim_slot(pass, 0, node->node.id);
}

static uint64_t reconcile(const struct pass *pass)
{
	if (pass->service->removed) {
		ARRAY_EACH(slot, &pass->slots.all)
			if (has_room(pass))
				remove_slot(pass, slot, "its service was removed");
		return NEVER;
	}
	size_t size_before = plan_size(pass->plan);
	AUTO_ARRAY slot_array kept = { 0 };
	(pass->service->mode == MODE_GLOBAL ? size_global : size_replicated)(pass, &kept);
	ARRAY_EACH(slot, &kept)
		if (has_room(pass))
			tend_slot(pass, *slot);
	/* An update reasons from the state, so it waits until the state shows all that was just decided. */
	return plan_size(pass->plan) == size_before && has_room(pass) ? advance_update(pass, &kept) : NEVER;
}

uint64_t orchestrate(const struct state *state, const struct service_info *service, uint64_t wall_ms, struct plan *plan)
{
	uint64_t eviction_ms = NEVER;
	struct pass pass = { state,
			     &service->service,
			     service_current(&service->service),
			     service_profile(service),
			     slots_of(service),
			     wall_ms,
			     plan,
			     &eviction_ms };
	uint64_t update_ms = reconcile(&pass);
	slots_clear(&pass.slots);
	return MIN(update_ms, eviction_ms);
}
