#include "manager/plan/planner.h"

#include "manager/orchestrator/dependencies.h"
#include "manager/orchestrator/orchestrator.h"
#include "manager/orchestrator/slots.h"
#include "manager/scheduler/scheduler.h"

/* Reconciling walks all of a service's tasks, so routine changes gather for 1 ms for each 500 tasks first. */
enum { TASKS_A_MS_DEFERRED = 500 };
/* Plain starts gather for longer, since a pass finds nothing to do about them. */
enum { STARTS_GATHER_MS = 1000 };
/* A plan reconciles about this many tasks at most, since one node's change can concern thousands of services. */
enum { TASKS_SEEN_A_PLAN = 100000 };

struct service_timer {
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
	array_clear(&planner->due_services);
	array_clear(&planner->deferred_services);
	array_clear(&planner->starting_services);
	sweep_clear(&planner->sweep);
	array_clear(&planner->dependents);
	TABLE_FREE(planner->timers);
	*planner = (struct planner){ .term = term, .first_timer_ms = NEVER, .place_again_ms = NEVER };
	planner_all_changed(planner);
}

static void note_service(const struct planner *planner, id_array *services, const struct service_info *service)
{
	if (planner->term != 0 && (services->count == 0 || services->items[services->count - 1] != service->service.id))
		ARRAY_PUSH(services, service->service.id);
}

void planner_service_changed(struct planner *planner, const struct service_info *service)
{
	note_service(planner, &planner->changed_services, service);
}

static bool goes_as_planned(const struct task *task)
{
	return task_is_active(task) ? task->state != TASK_PENDING
				    : task->desired == DESIRED_REMOVE && task_has_ended(task);
}

/* Whether the task was just bound or started, and neither an update, a move nor an eviction follows from that. */
static bool starts_plainly(const struct task_info *info)
{
	const struct task *task = &info->task;
	const struct service *service = &info->service->service;
	if (!task_is_staying(task) || !(task->state == TASK_ASSIGNED || info->is_reporting_start))
		return false;
	bool is_in_a_move = task->replaces != 0 || task->left_node != 0 || task->restart_asked_ms != 0;
	return !is_in_a_move && task->streak == 0 && task_is_current(info) && !info->service->gang_key &&
	       service->rollout.state != ROLLOUT_UPDATING && info->node &&
	       info->node->node.availability == AVAILABILITY_ACTIVE && info->node->node.taints.count == 0;
}

void planner_task_changed(struct planner *planner, const struct task_info *task)
{
	if (planner->term == 0)
		return;
	id_array *services = &planner->changed_services;
	if (task->service->records >= TASKS_A_MS_DEFERRED && goes_as_planned(&task->task))
		services = starts_plainly(task) && planner->dependents.count == 0 ? &planner->starting_services
										  : &planner->deferred_services;
	note_service(planner, services, task->service);
	planner->may_place |= !task_has_only_started(&task->task);
}

void planner_node_changed(struct planner *planner, const struct node_info *node)
{
	NODE_TASKS_EACH(task, node)
		planner_service_changed(planner, task->service);
	planner->nodes_changed = planner->may_place = true;
}

void planner_room_changed(struct planner *planner)
{
	planner->may_place = true;
}

void planner_all_changed(struct planner *planner)
{
	planner->all_changed = planner->may_place = true;
}

static void set_timer(struct planner *planner, uint64_t service, uint64_t wall_ms)
{
	struct service_timer *timer = TABLE_FIND_ID(planner->timers, service);
	if (!timer) {
		timer = NEW(struct service_timer);
		timer->service = service;
		TABLE_ADD_ID(planner->timers, service, timer);
	}
	timer->wall_ms = wall_ms;
	planner->first_timer_ms = MIN(planner->first_timer_ms, wall_ms);
}

static void expire_timers(struct planner *planner, uint64_t wall_ms)
{
	planner->first_timer_ms = NEVER;
	TABLE_EACH(timer, planner->timers) {
		if (timer->wall_ms > wall_ms) {
			planner->first_timer_ms = MIN(planner->first_timer_ms, timer->wall_ms);
			continue;
		}
		ARRAY_PUSH(&planner->changed_services, timer->service);
		TABLE_DELETE(planner->timers, timer);
		free(timer);
	}
}

/* Empties the list into timers, which are later than `wall_ms` by the size of each service. */
static void defer(struct planner *planner, const struct state *state, id_array *services, uint64_t wall_ms)
{
	ARRAY_EACH(id, services) {
		const struct service_info *service = state_service(state, *id);
		const struct service_timer *timer = TABLE_FIND_ID(planner->timers, *id);
		if (service)
			set_timer(
				planner, *id,
				MIN(timer ? timer->wall_ms : NEVER, wall_ms + service->records / TASKS_A_MS_DEFERRED));
	}
	array_clear(services);
}

/* Begins a cycle with the services that have changed, or whose timer has expired. */
static void gather_due(struct planner *planner, const struct state *state, uint64_t wall_ms)
{
	id_array *changed = &planner->changed_services;
	if (planner->all_changed || planner->nodes_changed)
		TABLE_EACH(service, state->services)
			if (planner->all_changed || mode_is_global(service->service.mode))
				ARRAY_PUSH(changed, service->service.id);
	defer(planner, state, &planner->deferred_services, wall_ms);
	defer(planner, state, &planner->starting_services, wall_ms + STARTS_GATHER_MS);
	if (wall_ms >= planner->first_timer_ms)
		expire_timers(planner, wall_ms);
	if (changed->count > 0 || planner->nodes_changed) {
		ARRAY_EACH(dependent, &planner->dependents)
			ARRAY_PUSH(changed, *dependent);
		array_clear(&planner->dependents);
	}
	planner->all_changed = planner->nodes_changed = false;
	planner->cycles_since_placement++;
	id_array_make_set(changed);
	array_clear(&planner->due_services);
	planner->due_services = *changed;
	*changed = (id_array){ 0 };
}

static void plan_tasks(struct planner *planner, const struct state *state, uint64_t wall_ms, struct plan *plan)
{
	id_array *due = &planner->due_services;
	if (due->count == 0)
		gather_due(planner, state, wall_ms);
	for (size_t seen = 0; due->count > 0 && seen < TASKS_SEEN_A_PLAN && plan_has_room(state, plan);) {
		const struct service_info *service = state_service(state, due->items[--due->count]);
		if (!service)
			continue;
		seen += service->records + dependency_records(state, service);
		uint64_t wake_ms = orchestrate(state, service, wall_ms, plan);
		if (!plan_has_room(state, plan))
			planner_service_changed(planner, service); /* the plan is full, so the service may need more */
		else if (wake_ms == WHEN_OTHERS_CHANGE)
			ARRAY_PUSH(&planner->dependents, service->service.id);
		else if (wake_ms != NEVER)
			set_timer(planner, service->service.id, wake_ms);
	}
}

static bool placement_is_due(const struct planner *planner, uint64_t wall_ms)
{
	return planner->may_place || wall_ms >= planner->place_again_ms;
}

void planner_run_round(struct planner *planner, const struct state *state, uint64_t wall_ms, struct plan *plan)
{
	/*
	 * After a change in the middle of a sweep, another must follow for the services that this one has already
	 * tried.
	 */
	planner->may_place &= planner->sweep.is_unfinished;
	planner->place_again_ms = schedule(state, &planner->sweep, wall_ms, plan);
}

/* Returns false, and runs no round, if one is due that may take long. */
static bool plan_placement(struct planner *planner, const struct state *state, uint64_t wall_ms, struct plan *plan)
{
	planner->cycles_since_placement = 0;
	if (!placement_is_due(planner, wall_ms))
		return true;
	if (schedule_may_be_long(state))
		return false;
	planner_run_round(planner, state, wall_ms, plan);
	return true;
}

bool planner_is_at_rest(const struct planner *planner, uint64_t wall_ms)
{
	return planner->due_services.count + planner->changed_services.count == 0 &&
	       planner->deferred_services.count + planner->starting_services.count == 0 &&
	       !placement_is_due(planner, wall_ms);
}

bool planner_plan_briefly(struct planner *planner, const struct state *state, uint64_t now_ms, uint64_t wall_ms,
			  struct plan *plan)
{
	/*
	 * Each stage works from the state and cannot see the others' decisions, so a plan holds those of only one
	 * stage.
	 */
	liveness_check(&planner->liveness, state, now_ms, plan);
	/*
	 * The orchestrator normally runs first, so that an ended task's successor exists before its room is given away.
	 * After each of its plans the scheduler runs first, so that it is never starved.
	 */
	bool places_first = plan_size(plan) == 0 && planner->placing_is_next;
	planner->placing_is_next = false;
	if (places_first && !plan_placement(planner, state, wall_ms, plan))
		return false;
	if (plan_size(plan) > 0)
		return true;
	plan_tasks(planner, state, wall_ms, plan);
	planner->placing_is_next = plan_size(plan) > 0;
	bool has_caught_up = planner->due_services.count + planner->changed_services.count == 0;
	if (plan_size(plan) == 0 && (has_caught_up || planner->cycles_since_placement > 2))
		return plan_placement(planner, state, wall_ms, plan);
	return true;
}

void planner_plan(struct planner *planner, const struct state *state, uint64_t now_ms, uint64_t wall_ms,
		  struct plan *plan)
{
	if (!planner_plan_briefly(planner, state, now_ms, wall_ms, plan))
		planner_run_round(planner, state, wall_ms, plan);
}
