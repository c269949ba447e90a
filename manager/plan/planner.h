/* All that a leader decides on its own: liveness, then the orchestrator and the scheduler, on what has changed. Pure.
 */
#pragma once

#include "manager/plan/liveness.h"
#include "manager/scheduler/sweep.h"

struct planner {
	uint64_t term; /* that we lead in, or 0 */
	struct liveness liveness;
	id_array changed_services;
	id_array due_services;      /* each has its look before any has another */
	id_array deferred_services; /* large ones, whose tasks have only gone on as planned */
	id_array dependents;        /* services that wait for others to start */
	bool all_changed, nodes_changed;
	struct service_timer *timers;
	uint64_t first_timer_ms;
	bool may_place;
	uint64_t place_again_ms;
	struct sweep sweep;
	bool placing_is_next;
	unsigned cycles_since_placement; /* of due services, since placement had its turn */
};

/* Call it with 0 on a manager that does not lead. */
void planner_set_term(struct planner *planner, uint64_t term);
void planner_plan(struct planner *planner, const struct state *state, uint64_t now_ms, uint64_t wall_ms,
		  struct plan *plan);

/* After an empty plan: whether the next, at the same time, would be empty too. */
bool planner_is_at_rest(const struct planner *planner, uint64_t wall_ms);

void planner_task_changed(struct planner *planner, const struct task_info *task);
void planner_service_changed(struct planner *planner, const struct service_info *service);
void planner_node_changed(struct planner *planner, const struct node_info *node);
void planner_all_changed(struct planner *planner);
