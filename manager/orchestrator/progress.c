#include "manager/orchestrator/progress.h"

#include "manager/orchestrator/restart.h"
#include "manager/orchestrator/slots.h"
#include "manager/scheduler/explain.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/model/suitability.h"

enum { HOPELESS_STREAK = 3 };

static bool suits(const struct service_info *service, const struct node_info *node)
{
	return node && node_suits(service_profile(service), &node->node);
}

static uint32_t slots_to_fill(const struct state *state, const struct service_info *service)
{
	uint32_t count = service->service.replicas;
	if (service->service.mode == MODE_GLOBAL)
		TABLE_EACH(node, state->nodes)
			count += suits(service, node);
	return count;
}

uint32_t service_wanted(const struct state *state, const struct service_info *service)
{
	uint32_t wanted = slots_to_fill(state, service);
	if (service->service.mode == MODE_GLOBAL)
		SERVICE_TASKS_EACH(task, service)
			wanted += task_is_serving(task) && !suits(service, task->node);
	return wanted;
}

/* A change of group reaches a running task a moment after it is committed. */
static bool has_its_cookie(const struct state *state, const struct task_info *task)
{
	const struct node_description *machine = &task->node->node.description;
	if (machine->core_sched != COOKIES_SUPPORTED || machine->simulated)
		return true;
	SCOPED(qos_orders, orders);
	task_qos_orders(state, task, &orders);
	return cookie_groups_equal(&orders.group,
				   task->task.cookie ? &task->task.cookie->group : &(struct cookie_group){ 0 });
}

/* What shows that waiting longer for this slot is of no use, or NULL. */
static const char *hopeless_because(const struct slot *slot)
{
	const struct task *head = &slot->head->task;
	if (!task_is_current(slot->head) || task_is_serving(slot->head))
		return NULL;
	if (task_ended_by_itself(head) && task_has_failed(head) &&
	    !restart_is_due(&service_profile(slot->head->service)->spec.restart, head))
		return text_or(head->message, "it failed");

	bool follows_rejection =
		slot->count > 1 && head->streak > 0 && slot->tasks[slot->count - 2]->task.state == TASK_REJECTED;
	if (head->state == TASK_PENDING && follows_rejection)
		return text_or(slot->tasks[slot->count - 2]->task.message, "it cannot be started");
	return head->state == TASK_PENDING && head->streak >= HOPELESS_STREAK
		       ? text_or(task_message(slot->head), "it keeps failing")
		       : NULL;
}

struct tally {
	uint32_t slots, running, finished, outdated, stopping;
	const char *waiting, *hopeless;
};

static void count_slot(const struct state *state, struct tally *tally, const struct slot *slot)
{
	const struct task *head = &slot->head->task;
	tally->slots++;
	if (!task_is_current(slot->head) || (task_is_serving(slot->head) && !has_its_cookie(state, slot->head)))
		tally->outdated += task_is_serving(slot->head);
	else if (task_is_serving(slot->head))
		tally->running++;
	else if (task_ended_by_itself(head) && head->state == TASK_COMPLETE)
		tally->finished += !restart_is_due(&service_profile(slot->head->service)->spec.restart, head);
	else if (head->state == TASK_PENDING && !tally->waiting)
		tally->waiting = task_message(slot->head);
	if (!tally->hopeless)
		tally->hopeless = hopeless_because(slot);
}

static char *describe(const struct tally *tally, uint32_t wanted)
{
	struct buffer text = { 0 };
	buffer_printf(&text, "%u of %u running", tally->running, wanted);
	if (tally->finished > 0)
		buffer_printf(&text, ", %u complete", tally->finished);
	if (tally->outdated > 0)
		buffer_printf(&text, ", %u yet to be updated", tally->outdated);
	if (tally->stopping > 0)
		buffer_printf(&text, ", %u stopping", tally->stopping);
	if (tally->hopeless || tally->waiting)
		buffer_printf(&text, "; %s", text_or(tally->hopeless, tally->waiting));
	return buffer_take_text(&text);
}

static struct progress stopping_progress(uint64_t id, uint32_t left, const char *when_done)
{
	if (left == 0)
		return (struct progress){ id, PROGRESS_DONE, xstrdup(when_done) };
	return (struct progress){ id, PROGRESS_WAITING, xasprintf("%u task%s to stop", left, plural(left)) };
}

static struct progress removal_progress(uint64_t id, const struct service_info *service)
{
	uint32_t left = 0;
	if (service)
		SERVICE_TASKS_EACH(task, service)
			left += !task_has_ended(&task->task) && !task_is_on_down_node(task);
	return stopping_progress(id, left, "no tasks left");
}

struct progress service_progress(const struct state *state, uint64_t id)
{
	const struct service_info *service = state_service(state, id);
	if (!service || service->service.removed)
		return removal_progress(id, service);

	AUTO(slots_clear) struct slots slots = slots_of(service);
	struct tally tally = { 0 };
	ARRAY_EACH(slot, &slots.all) {
		const struct task_info *head = slot->head;
		tally.stopping += slot->stopping;
		if (slot->live &&
		    (head->task.pinned_node == 0 || suits(service, state_node(state, head->task.pinned_node))))
			count_slot(state, &tally, slot);
		else if (task_is_serving(head) && !task_is_current(head) &&
			 !node_is_selected(service_profile(service), &head->node->node))
			tally.stopping++; /* the orchestrator is about to say so */
	}
	/* The message may be older than a node that has just joined. */
	if (!tally.hopeless && text_after(text_or(tally.waiting, ""), NEVER_FITS) &&
	    explain_is_beyond_every_node(state, &service_profile(service)->spec))
		tally.hopeless = tally.waiting;
	uint32_t wanted = slots_to_fill(state, service);
	bool done = tally.slots == wanted && tally.running + tally.finished == wanted && tally.stopping == 0;
	/* While there are slots to spare, the hopeless ones are the first to go. */
	bool failed = tally.hopeless && tally.slots <= wanted;
	return (struct progress){ id,
				  done     ? PROGRESS_DONE
				  : failed ? PROGRESS_FAILED
					   : PROGRESS_WAITING,
				  describe(&tally, wanted) };
}

struct progress drain_progress(const struct state *state, uint64_t id)
{
	const struct node_info *node = state_node(state, id);
	if (node && node->node.availability != AVAILABILITY_DRAIN)
		return (struct progress){ id, PROGRESS_FAILED, xstrdup("the drain was called off") };
	uint32_t left = 0;
	if (node && node->node.state == NODE_READY)
		ARRAY_EACH(tenant, &node->usage.tenants)
			left += tenant->holding;
	return stopping_progress(id, left, "drained");
}
