#include "manager/views/drain.h"

#include "manager/orchestrator/restart.h"
#include "manager/orchestrator/slots.h"
#include "manager/views/pinned.h"
#include "manager/views/progress.h"
#include "proto/base/text.h"

struct drain_tally {
	uint32_t left, starting, unplaced;
	const struct task_info *example;
};

static void count_successors(const struct state *state, uint64_t node, struct drain_tally *tally)
{
	STATE_TASKS_EACH(info, state) {
		const struct task *task = &info->task;
		const struct task_info *newer = info->next_in_service;
		/* Count an outgoing task that has ended as starting, if its successor has yet to be made. */
		if (task->node == node && task->is_outgoing && task_has_ended(task) &&
		    !info->service->service.removed) {
			while (newer && newer->task.slot != task->slot)
				newer = newer->next_in_service;
			tally->starting += !newer;
		}
		if (task->left_node != node || !task_is_active(task) || task_is_serving(info) ||
		    task_awaits_period(task))
			continue;
		bool is_unplaced = task->state == TASK_PENDING && task->nominated_node == 0 && task_message(info);
		*(is_unplaced ? &tally->unplaced : &tally->starting) += 1;
		tally->example = is_unplaced || !tally->example ? info : tally->example;
	}
}

static void write_stuck(const struct node_info *node, struct buffer *text)
{
	NODE_TASKS_EACH(task, node) {
		if (task_is_stuck(&task->task)) {
			AUTO_FREE char *name = task_name(task);
			buffer_printf(text, "; %s cannot be killed", name);
			return;
		}
	}
}

/* Returns why the service's tasks will never leave a drained node, or NULL. A running update goes past such slots. */
static char *why_held_up(const struct state *state, const struct service_info *service)
{
	if (service->service.mode != MODE_REPLICATED || service->service.rollout.state == ROLLOUT_UPDATING)
		return NULL;
	AUTO(slots_clear) struct slots slots = slots_of(service);
	ARRAY_EACH(slot, &slots.all) {
		const char *why =
			slot->live && slot_is_leaving_drained_node(state, slot) ? slot_why_hopeless(state, slot) : NULL;
		if (why) {
			AUTO_FREE char *name = task_name(slot->newest);
			return xasprintf("%s is not moved further, since %s does not stay up: %s",
					 service->service.name, name, why);
		}
	}
	return NULL;
}

static char *why_drain_is_stuck(const struct state *state, const struct node_info *node)
{
	AUTO_ARRAY id_array services = { 0 };
	NODE_TASKS_EACH(task, node)
		if (task_is_serving(task))
			ARRAY_PUSH(&services, task->task.service);
	id_array_make_set(&services);
	char *why = NULL;
	ARRAY_EACH(id, &services)
		why = why ?: why_held_up(state, state_service(state, *id));
	return why;
}

struct progress drain_progress(const struct state *state, uint64_t id)
{
	const struct node_info *node = state_node(state, id);
	if (node && node->node.availability != AVAILABILITY_DRAIN)
		return (struct progress){ id, PROGRESS_FAILED, xstrdup("the drain was called off") };
	char *stuck = node ? why_drain_is_stuck(state, node) : NULL;
	if (stuck)
		return (struct progress){ id, PROGRESS_FAILED, stuck };
	struct drain_tally tally = { 0 };
	if (node && node->node.state == NODE_READY)
		ARRAY_EACH(counts, &node->allocated.versions)
			tally.left += counts->holding;
	count_successors(state, id, &tally);
	uint32_t staying = 0;
	AUTO_FREE char *pinned = node ? pinned_explain(state, node, &staying) : NULL;
	tally.left -= MIN(staying, tally.left);
	if (pinned && tally.left + tally.starting == 0)
		return (struct progress){ id, PROGRESS_FAILED, TAKE(pinned) };
	struct buffer text = { 0 };
	bool is_done = tally.left + tally.starting == 0;
	if (is_done)
		buffer_add_text(&text, "drained");
	else
		buffer_printf(&text, "%u task%s to stop, %u starting elsewhere", tally.left, plural(tally.left),
			      tally.starting);
	if (pinned)
		buffer_printf(&text, "; %s", pinned);
	if (node && tally.left > 0)
		write_stuck(node, &text);
	AUTO_FREE char *name = tally.example ? task_name(tally.example) : NULL;
	if (tally.unplaced > 0)
		buffer_printf(&text, "; %u waiting, such as %s: %s", tally.unplaced, name, task_message(tally.example));
	else if (tally.example && tally.example->task.state > TASK_ASSIGNED)
		progress_write_starting(tally.example, &text);
	return (struct progress){ id, is_done ? PROGRESS_DONE : PROGRESS_WAITING, buffer_take_text(&text) };
}
