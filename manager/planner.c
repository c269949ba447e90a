#include "manager/planner.h"

#include "manager/orchestrator/orchestrator.h"
#include "manager/scheduler/scheduler.h"

struct alarm {
	uint64_t service;
	uint64_t wall_ms;
	UT_hash_handle hh;
};

void planner_set_term(struct planner *planner, uint64_t term)
{
	if (term == planner->term)
		return;
	liveness_reset(&planner->liveness);
	array_clear(&planner->changed_services);
	array_clear(&planner->dependents);
	TABLE_FREE(planner->alarms);
	*planner = (struct planner){ .term = term, .first_alarm_ms = NEVER, .place_again_ms = NEVER };
	planner_all_changed(planner);
}

void planner_service_changed(struct planner *planner, const struct service_info *service)
{
	id_array *changed = &planner->changed_services;
	if (planner->term != 0 && (changed->count == 0 || changed->items[changed->count - 1] != service->service.id))
		ARRAY_PUSH(changed, service->service.id);
}

void planner_task_changed(struct planner *planner, const struct task_info *task)
{
	planner_service_changed(planner, task->service);
	planner->may_place |= !task_has_only_started(&task->task);
}

void planner_node_changed(struct planner *planner, const struct node_info *node)
{
	NODE_TASKS_EACH(task, node)
		planner_service_changed(planner, task->service);
	planner->nodes_changed = planner->may_place = true;
}

void planner_all_changed(struct planner *planner)
{
	planner->all_changed = planner->may_place = true;
}

static void set_alarm(struct planner *planner, uint64_t service, uint64_t wall_ms)
{
	struct alarm *alarm = TABLE_FIND_ID(planner->alarms, service);
	if (!alarm) {
		alarm = NEW(struct alarm);
		alarm->service = service;
		TABLE_ADD_ID(planner->alarms, service, alarm);
	}
	alarm->wall_ms = wall_ms;
	planner->first_alarm_ms = MIN(planner->first_alarm_ms, wall_ms);
}

static void ring_alarms(struct planner *planner, uint64_t wall_ms)
{
	planner->first_alarm_ms = NEVER;
	TABLE_EACH(alarm, planner->alarms) {
		if (alarm->wall_ms > wall_ms) {
			planner->first_alarm_ms = MIN(planner->first_alarm_ms, alarm->wall_ms);
			continue;
		}
		ARRAY_PUSH(&planner->changed_services, alarm->service);
		TABLE_DELETE(planner->alarms, alarm);
		free(alarm);
	}
}

static void plan_tasks(struct planner *planner, const struct state *state, uint64_t wall_ms, struct plan *plan)
{
	id_array *changed = &planner->changed_services;
	if (planner->all_changed || planner->nodes_changed)
		TABLE_EACH(service, state->services)
			if (planner->all_changed || mode_is_global(service->service.mode))
				ARRAY_PUSH(changed, service->service.id);
	if (changed->count > 0 || planner->nodes_changed) {
		ARRAY_EACH(dependent, &planner->dependents)
			ARRAY_PUSH(changed, *dependent);
		array_clear(&planner->dependents);
	}
	planner->all_changed = planner->nodes_changed = false;
	if (wall_ms >= planner->first_alarm_ms)
		ring_alarms(planner, wall_ms);
	id_array_make_set(changed);
	while (changed->count > 0 && plan_size(plan) < PLAN_SLICE) {
		const struct service_info *service = state_service(state, changed->items[--changed->count]);
		uint64_t wake_ms = service ? orchestrate(state, service, wall_ms, plan) : NEVER;
		if (wake_ms == WHEN_OTHERS_CHANGE)
			ARRAY_PUSH(&planner->dependents, service->service.id);
		else if (wake_ms != NEVER)
			set_alarm(planner, service->service.id, wake_ms);
	}
}

static void plan_placement(struct planner *planner, const struct state *state, uint64_t wall_ms, struct plan *plan)
{
	if (!planner->may_place && wall_ms < planner->place_again_ms)
		return;
	planner->place_again_ms = schedule(state, wall_ms, plan);
	planner->may_place = false;
}

void planner_plan(struct planner *planner, const struct state *state, uint64_t now_ms, uint64_t wall_ms,
		  struct plan *plan)
{
	/* Each stage reasons from the state, so only one speaks in a plan. */
	liveness_check(&planner->liveness, state, now_ms, plan);
	/* An ended task's successor should exist before its room is given away, but placement must get its turn. */
	if (plan_size(plan) == 0 && planner->placing_is_next)
		plan_placement(planner, state, wall_ms, plan);
	planner->placing_is_next = false;
	if (plan_size(plan) > 0)
		return;
	plan_tasks(planner, state, wall_ms, plan);
	planner->placing_is_next = plan_size(plan) > 0;
	if (plan_size(plan) == 0)
		plan_placement(planner, state, wall_ms, plan);
}
