/* `service rebalance` and `service make-room`. A manager plans the moves, and these mark the tasks that are to move. */
#include "proto/base/text.h"
#include "proto/placement/suitability.h"
#include "store/apply/apply.h"

static char *describe_move(const struct task_info *task, const struct planned_move *move, const struct node_info *to)
{
	if (task->node != to)
		return xasprintf("from %s to %s", task->node->node.name, to->node.name);
	if (!task_held(&task->task)->mems || !move->held.mems)
		return xasprintf("within %s", to->node.name);
	return xasprintf("within %s, from NUMA node %s to %s", to->node.name, task_held(&task->task)->mems,
			 move->held.mems);
}

static void collect_moved(const struct state *state, const struct room_plan *plan, service_list *ret)
{
	ARRAY_EACH(move, &plan->moves)
		ARRAY_PUSH(ret, state_task(state, move->task)->service);
	service_list_make_set(ret);
}

/* `ctl` waits only for changes without a `kind`. So set one for each service that will still lack tasks afterwards. */
static void describe_services(const struct state *state, const struct room_plan *plan,
			      const struct service_info *waiter, struct outcome *ret)
{
	AUTO_ARRAY service_list moved = { 0 };
	collect_moved(state, plan, &moved);
	ARRAY_EACH(service, &moved)
		if (*service != waiter)
			outcome_add(ret, (*service)->service.id, (*service)->service.name, ACTION_REBALANCED)->kind =
				(*service)->waiting > 0 ? xstrdup("service") : NULL;
	struct change *change = outcome_add(ret, plan->service, waiter->service.name, ACTION_UNCHANGED);
	change->kind = plan->moves.count == 0 || plan->fitting < waiter->waiting ? xstrdup("service") : NULL;
	change->detail = plan->waiting == 0 ? xstrdup("no task waits")
					    : xasprintf("%zu move%s room for %u of %u task%s", plan->moves.count,
							plan->moves.count == 1 ? " makes" : "s make", plan->fitting,
							plan->waiting, plural(plan->waiting));
	if (plan->waiting > 0 && plan->moves.count == 0)
		text_replace(&change->detail, "it needs no move, and waits for something other than room");
	if (plan->is_cut_short)
		ARRAY_PUSH(&ret->warnings,
			   xstrdup("there are too many ways to try them all, so better moves may exist"));
}

static bool could_take_room(const struct state *state, const struct room_plan *plan, const struct profile *profile)
{
	ARRAY_EACH(place, &plan->places) {
		const struct node_info *node = state_node(state, place->node);
		if (node && node_suits(profile, &node->node))
			return true;
	}
	return false;
}

/* Warns if a waiting service of a higher priority could take the room, since holding it does not stop that one. */
static void warn_of_rival(const struct state *state, const struct room_plan *plan, const struct service_info *waiter,
			  struct outcome *ret)
{
	TABLE_EACH(other, state->services) {
		if (other->waiting > other->nominated && other->service.waiting_reason == REASON_NONE &&
		    service_profile(other)->spec.priority > service_profile(waiter)->spec.priority &&
		    could_take_room(state, plan, service_profile(other))) {
			ARRAY_PUSH(&ret->warnings,
				   xasprintf("%s waits too and has a higher priority, so it may take the room",
					     other->service.name));
			return;
		}
	}
}

int apply_foresee_room(const struct state *state, const struct room_plan *plan, struct outcome *ret, struct error *err)
{
	const struct service_info *waiter = state_service(state, plan->service);
	if (!waiter || waiter->service.removed)
		return error_set(err, -ENOENT, "the service was removed");
	ARRAY_EACH(move, &plan->moves) {
		const struct task_info *task = state_task(state, move->task);
		const struct node_info *to = state_node(state, move->node);
		if (!task || !to || !task_is_serving(task) || !task_is_staying(&task->task) ||
		    task->task.moves_to != 0 || task->profile != service_profile(task->service))
			return error_set(err, -EEXIST, "the cluster changed while the moves were planned; try again");
		AUTO_FREE char *name = task_name(task);
		struct change *change = outcome_add(ret, move->task, name, ACTION_MOVED);
		change->kind = xstrdup("task");
		change->detail = describe_move(task, move, to);
	}
	describe_services(state, plan, waiter, ret);
	warn_of_rival(state, plan, waiter, ret);
	return 0;
}

void apply_forget_moves(const struct state *state, struct service *service)
{
	for (size_t i = service->planned_moves.count; i-- > 0;) {
		struct planned_move *move = &service->planned_moves.items[i];
		const struct task_info *task = state_task(state, move->task);
		if (!task || task->task.moves_to == 0 || !task_is_active(&task->task)) {
			schema_clear(&planned_move_schema, move);
			ARRAY_REMOVE(&service->planned_moves, move);
		}
	}
}

/* Lists each moving task with the node that it frees. One that frees no place moves for a rule, and has 0. */
static void list_departures(const struct state *state, const struct room_plan *plan, move_array *ret)
{
	AUTO_ARRAY id_array nodes = { 0 };
	ARRAY_EACH(place, &plan->places)
		ARRAY_PUSH(&nodes, place->node);
	id_array_make_set(&nodes);
	ARRAY_EACH(move, &plan->moves) {
		uint64_t from = state_task(state, move->task)->task.node;
		ARRAY_PUSH(ret, ((struct move){ move->task, id_set_has(&nodes, from) ? from : 0 }));
	}
}

static void hold_room(struct state *state, const move_array *departures, struct task_info *info,
		      const struct node_info *node)
{
	struct task *task = &info->task;
	tables_begin_task_change(info);
	task->nominated_node = node->node.id;
	array_clear(&task->victims);
	ARRAY_EACH(departure, departures)
		if (departure->node == node->node.id || departure->node == 0)
			ARRAY_PUSH(&task->victims, departure->task);
	task->reason = REASON_NONE;
	free(task->message);
	task->message = xasprintf("room is held on %s; waits for the moves of `service make-room`", node->node.name);
	tables_end_task_change(state, info);
}

static void hold_places(struct state *state, const struct room_plan *plan)
{
	id_array *held_for = &state_service(state, plan->service)->service.room_made_for;
	array_clear(held_for);
	AUTO_ARRAY move_array departures = { 0 };
	list_departures(state, plan, &departures);
	ARRAY_EACH(place, &plan->places) {
		struct task_info *task = state_task(state, place->task);
		const struct node_info *node = state_node(state, place->node);
		if (!task || !node || task->task.state != TASK_PENDING)
			continue;
		hold_room(state, &departures, task, node);
		ARRAY_PUSH(held_for, place->task);
	}
}

int apply_make_room(struct applying *applying, void *payload, struct error *err)
{
	const struct room_plan *plan = payload;
	int r = apply_foresee_room(applying->state, plan, applying->outcome, err);
	if (r < 0)
		return r;
	AUTO_ARRAY service_list moved = { 0 };
	collect_moved(applying->state, plan, &moved);
	ARRAY_EACH(service, &moved) {
		free(TAKE((*service)->service.move_failure));
		apply_forget_moves(applying->state, &(*service)->service);
	}
	ARRAY_EACH(move, &plan->moves) {
		struct task_info *task = state_task(applying->state, move->task);
		schema_copy(&planned_move_schema, ARRAY_ADD(&task->service->service.planned_moves), move);
		tables_begin_task_change(task);
		task->task.moves_to = move->node;
		tables_end_task_change(applying->state, task);
	}
	hold_places(applying->state, plan);
	return 0;
}

int apply_service_rebalance(struct applying *applying, void *payload, struct error *err)
{
	const struct rebalance *rebalance = payload;
	struct service_info *service = state_service(applying->state, rebalance->service);
	if (!service || service->service.removed)
		return error_set(err, -ENOENT, "the service was removed");
	uint32_t count = 0;
	free(TAKE(service->service.move_failure));
	apply_forget_moves(applying->state, &service->service);
	ARRAY_EACH(move, &rebalance->moves) {
		struct task_info *task = state_task(applying->state, move->task);
		if (!task || task->service != service || !task_is_staying(&task->task))
			continue;
		tables_begin_task_change(task);
		task->task.moves_to = move->node;
		tables_end_task_change(applying->state, task);
		count++;
	}
	struct change *change = outcome_add(applying->outcome, rebalance->service, service->service.name,
					    count > 0 ? ACTION_REBALANCED : ACTION_UNCHANGED);
	change->detail =
		count > 0 ? xasprintf("%u task%s to move", count, plural(count)) : xstrdup("no move would even it out");
	return 0;
}
