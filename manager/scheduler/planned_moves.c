#include "manager/scheduler/planned_moves.h"

#include "manager/scheduler/batch.h"
#include "store/state/teams.h"

static const struct planned_move *move_for(const struct state *state, const struct task_info *successor)
{
	const struct task *task = &successor->task;
	const struct task_info *old = task->moves_to != 0 ? state_task(state, task->replaces) : NULL;
	if (task->state != TASK_PENDING || !old || old->profile != successor->profile)
		return NULL;
	ARRAY_EACH(move, &successor->service->service.planned_moves)
		if (move->task == task->replaces && move->node == task_only_node(state, successor))
			return move;
	return NULL;
}

static void bind_as_planned(struct round *round, const struct task_info *task, const struct planned_move *move,
			    struct plan *plan)
{
	const struct service_spec *spec = &task->profile->spec;
	struct candidate_node *candidate = round_candidate(round, move->node);
	AUTO(placer_close) struct placer placer;
	placer_open(&placer, round, task->profile);
	placer_begin_task(&placer, task);
	if (!candidate || placer_refusal(&placer, candidate) ||
	    !room_has_holdings(candidate->info, candidate->allocated, spec, &move->held) ||
	    !team_admits_task(task->service->team, spec, &move->held))
		return;
	round_book(round, candidate, &(struct task){ .state = TASK_ASSIGNED, .held = (struct holdings *)&move->held },
		   task->profile, +1);
	schema_copy(&binding_schema, ARRAY_ADD(&plan->bindings),
		    &(struct binding){ task->task.id, move->node, move->held });
}

bool planned_moves_bind(const struct state *state, uint64_t wall_ms, struct plan *plan)
{
	enum { MOST_A_PLAN = 16 }; /* each opens a placer, which may visit every node */
	AUTO(round_end) struct round round = { 0 };
	TABLE_EACH(service, state->services) {
		if (service->service.planned_moves.count == 0 || service->waiting == 0 || service->service.removed)
			continue;
		SERVICE_TASKS_EACH(task, service) {
			const struct planned_move *move = move_for(state, task);
			if (!move || task->task.not_before_ms > wall_ms || plan->bindings.count >= MOST_A_PLAN)
				continue;
			if (!round.state)
				round = round_begin(state, wall_ms);
			bind_as_planned(&round, task, move, plan);
		}
	}
	return plan->bindings.count > 0;
}

bool task_is_moving_out(const struct task_info *task)
{
	return task && task->task.moves_to != 0 && task_holds(&task->task) && !task_is_on_down_node(task);
}

void planned_moves_awaited(const struct state *state, const struct task *task, id_array *ret)
{
	ARRAY_EACH(id, &task->victims)
		if (task_is_moving_out(state_task(state, *id)))
			ARRAY_PUSH(ret, *id);
}

void planned_moves_book(struct placer *placer, const id_array *tasks, const id_array *nodes, int delta)
{
	struct round *round = placer->batch.round;
	ARRAY_EACH(id, tasks) {
		const struct task_info *info = state_task(round->state, *id);
		struct task task = info->task;
		if (task_is_stopping(round, info)) {
			if (id_set_has(nodes, task.node))
				continue;
			task.desired = DESIRED_SHUTDOWN;
		}
		placer_book(placer, round_candidate(round, task.node), &task, info->profile, delta);
	}
}
