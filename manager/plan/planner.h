/*
 * The planner makes all the decisions that a leader takes on its own. It checks liveness, and then runs the
 * orchestrator and the scheduler on what has changed. It is pure.
 */
#pragma once

#include "manager/plan/liveness.h"
#include "manager/scheduler/sweep.h"

struct planner {
	uint64_t term; /* the Raft term that we lead in, or 0 */
	struct liveness liveness;
	id_array changed_services;
	id_array due_services;      /* the current cycle: each is reconciled before any is reconciled again */
	id_array deferred_services; /* large ones whose tasks only advanced as planned; they can wait briefly */
	id_array starting_services; /* large ones whose tasks only took first steps that leave nothing to decide */
	id_array dependents;        /* services that wait for others to start */
	bool all_changed, nodes_changed;
	struct service_timer *timers;
	uint64_t first_timer_ms;
	bool may_place;
	uint64_t place_again_ms;
	struct sweep sweep;
	bool placing_is_next;
	unsigned cycles_since_placement; /* cycles of due services since the scheduler last had its chance */
};

/* Starts afresh if the term differs. Call it with 0 on a manager that does not lead. */
void planner_set_term(struct planner *planner, uint64_t term);
void planner_plan(struct planner *planner, const struct state *state, uint64_t now_ms, uint64_t wall_ms,
		  struct plan *plan);
/*
 * The same, but it stops short of a round of the scheduler that may take long, and then returns false. The caller
 * makes the plan with planner_run_round(), before the state changes.
 */
bool planner_plan_briefly(struct planner *planner, const struct state *state, uint64_t now_ms, uint64_t wall_ms,
			  struct plan *plan);
/* It may run on another thread. Until it ends, the state must not change, and only `liveness` may be used. */
void planner_run_round(struct planner *planner, const struct state *state, uint64_t wall_ms, struct plan *plan);

/* After an empty plan, tells whether another call at the same time would give an empty plan too. */
bool planner_is_at_rest(const struct planner *planner, uint64_t wall_ms);

/* The state's observer calls these. */
void planner_task_changed(struct planner *planner, const struct task_info *task);
void planner_service_changed(struct planner *planner, const struct service_info *service);
void planner_node_changed(struct planner *planner, const struct node_info *node);
void planner_all_changed(struct planner *planner);
void planner_room_changed(struct planner *planner);
