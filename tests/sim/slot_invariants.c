/* What must hold of slots while their nodes come and go, and of services' virtual IPs. */
#include "proto/base/text.h"
#include "store/state/networks.h"
#include "store/state/service_leases.h"
#include "store/state/stranded.h"
#include "tests/sim/sim.h"

static bool share_slot(const struct task *a, const struct task *b)
{
	return a != b && a->slot == b->slot && a->pinned_node == b->pinned_node;
}

/* Whether the task is on a down node, and nothing gives the leader a reason to stop it, as its gang may. */
static bool is_owed_its_slot(const struct task_info *info)
{
	const struct task *task = &info->task;
	if (!task_is_active(task) || !task_is_on_down_node(info) || info->service->gang_key || task->pinned_node != 0 ||
	    task->moves_to != 0 || task->fault != REASON_NONE || task->run != info->service->service.run.number ||
	    task->version != service_current(&info->service->service)->number)
		return false;
	bool is_later = false;
	SERVICE_TASKS_EACH(other, info->service) {
		is_later |= other == info;
		if (share_slot(task, &other->task) && other->task.assigned_ms != 0 &&
		    (is_later || task_is_active(&other->task)))
			return false;
	}
	return true;
}

static bool is_needless_stand_in(const struct state *state, const struct task *task)
{
	const struct task_info *old = task_is_stand_in(task) ? state_task(state, task->replaces) : NULL;
	return task->state == TASK_PENDING && old && task_is_active(&old->task) && !task_is_on_down_node(old);
}

/* A stand-in that was bound while the task's node was down keeps the slot, even if the node returns at once. */
static bool has_lost_slot_to(const struct task *task, const struct task *other)
{
	return task_is_stand_in(other) && other->replaces == task->id && other->assigned_ms != 0;
}

void slot_invariants_expect_successor(struct sim *sim, const struct task_info *info)
{
	/* Nothing else may give the leader a reason to stop it. */
	if (!task_is_serving(info) || info->node->node.availability != AVAILABILITY_ACTIVE ||
	    info->task.slot > info->service->service.replicas)
		return;
	SERVICE_TASKS_EACH(other, info->service)
		if ((share_slot(&info->task, &other->task) && other->task.state == TASK_RUNNING) ||
		    has_lost_slot_to(&info->task, &other->task))
			return;
	ARRAY_PUSH(&sim->owed_successors, info->task.id);
}

/* A plan is made from the state after the entry before it, so these compare only states that follow each other. */
static void check_last_plan(struct sim *sim, const struct state *state)
{
	ARRAY_EACH(id, &sim->owed_their_slots) {
		const struct task_info *task = state_task(state, *id);
		if (task && task->task.desired == DESIRED_SHUTDOWN)
			SIM_BREAK(sim, "a task lost a slot that nobody had taken at index %" PRIu64, state->index);
		sim->report.tasks_kept += task && task_is_serving(task) && task->task.is_outgoing;
	}
	ARRAY_EACH(id, &sim->owed_successors) {
		const struct task_info *task = state_task(state, *id);
		if (task && task->task.desired == DESIRED_SHUTDOWN && !task_has_ended(&task->task))
			SIM_BREAK(sim, "a task was stopped before its successor ran at index %" PRIu64, state->index);
	}
	ARRAY_EACH(id, &sim->needless_stand_ins)
		if (state_task(state, *id) && state_task(state, *id)->node)
			SIM_BREAK(sim, "a stand-in was bound after its predecessor's return at index %" PRIu64,
				  state->index);
}

static void check_rotation(struct sim *sim, const struct task_info *task)
{
	if (!task_may_answer(task) || task_is_serving(task))
		return;
	if (!task_is_on_down_node(task) || task->task.state != TASK_RUNNING || task->task.fault != REASON_NONE)
		SIM_BREAK(sim, "clients are sent to a task that does not serve");
	for (const struct task_info *later = task; task->task.desired != DESIRED_RUNNING && later;
	     later = later->next_in_service)
		if (share_slot(&task->task, &later->task) && task_is_serving(later))
			SIM_BREAK(sim, "clients are sent to a task whose successor serves");
}

static void check_virtual_ips(struct sim *sim, const struct state *state, const struct service_info *info)
{
	const struct service *service = &info->service;
	const struct networking *networking = service_current(service)->spec.networking;
	bool wants = networking && !service->removed && service_wants_virtual_ips(service, &state->cluster.settings);
	size_t wanted = wants ? networking->attachments.count : 0;
	/* There a service may find no address to spare, or keep one on a network that it is leaving. */
	bool may_differ = wants && text_equal(service->stack, CRAMPED_STACK);
	if (service->virtual_ips.count != wanted && !may_differ)
		SIM_BREAK(sim, "%s has %zu virtual IPs at index %" PRIu64, service->name, service->virtual_ips.count,
			  state->index);
	ARRAY_EACH(address, &service->virtual_ips) {
		const struct lease *lease = leases_find(&state->leases, address->address);
		if (!lease || lease->service != info)
			SIM_BREAK(sim, "another holds the virtual IP of %s at index %" PRIu64, service->name,
				  state->index);
		sim->report.virtual_ips = 1;
	}
}

void slot_invariants_check(struct sim *sim, const struct state *state)
{
	if (sim_is_next_state(sim, state))
		check_last_plan(sim, state);
	sim->owed_their_slots.count = sim->needless_stand_ins.count = sim->owed_successors.count = 0;
	STATE_TASKS_EACH(task, state) {
		if (is_owed_its_slot(task))
			ARRAY_PUSH(&sim->owed_their_slots, task->task.id);
		if (is_needless_stand_in(state, &task->task))
			ARRAY_PUSH(&sim->needless_stand_ins, task->task.id);
		check_rotation(sim, task);
	}
	TABLE_EACH(service, state->services)
		check_virtual_ips(sim, state, service);
}
