/* The decisions of the orchestrator and the scheduler, in the form in which they enter the log. */
#pragma once

#include "store/state/state.h"

struct desire {
	uint64_t task;
	int desired;
	char *message;
	bool is_for_successor; /* it is stopped by an update, a drain or a rebalance */
	int reason;            /* enum task_reason */
};

/* The end of a service's update. */
struct verdict {
	uint64_t service;
	uint32_t version;
	char *failure;
};

enum run_action { RUN_START, RUN_SKIP, RUN_END, RUN_FAULT };

/* A step in a job's schedule. */
struct run_step {
	uint64_t service;
	int action;
	uint32_t number; /* these two are the job's as the leader saw them */
	uint64_t handled_ms;
	uint64_t due_ms, now_ms; /* of a start or a skip, by the leader's clock */
	uint32_t failed;         /* of an end */
	char *fault;             /* NULL once it is mended */
};

struct move {
	uint64_t task;
	uint64_t node;
};
typedef ARRAY(struct move) move_array;

struct rebalance {
	uint64_t service;
	move_array moves;
};

/* The moves that `service make-room` has found for a service's waiting tasks. */
struct room_plan {
	uint64_t service;
	planned_move_array moves;
	uint32_t waiting, fitting; /* how many tasks need room, and how many of them get it */
	bool is_cut_short;         /* better moves may exist */
	move_array places;         /* the node on which room is to be held for each waiting task */
};

struct binding {
	uint64_t task;
	uint64_t node;
	struct holdings held;
};
typedef ARRAY(struct binding) binding_array;

/*
 * Says why a task waits, and where room is held for it. With a service's id, it says why all the service's pending
 * tasks without a note of their own wait.
 */
struct task_note {
	uint64_t id;
	char *message;
	uint64_t nominated_node;
	id_array victims;
	int reason; /* enum task_reason */
};

/* New tasks for consecutive slots, which carry nothing over from earlier tasks. */
struct slot_range {
	uint64_t service;
	uint32_t version, run;
	uint32_t first, count;
};

/* What the leader decided on its own. */
struct plan {
	id_array down_nodes;
	ARRAY(struct desire) desires;
	ARRAY(struct task) new_tasks;
	binding_array bindings; /* those of one gang are next to each other */
	ARRAY(struct task_note) notes;
	uint64_t generation; /* of the state that the scheduler read; 0 in a plan without placements */
	ARRAY(struct verdict) verdicts;
	ARRAY(struct run_step) run_steps;
	char *news;                          /* for the cluster's events */
	id_array fetches;                    /* the tasks whose nodes are to fetch their successors' image */
	ARRAY(struct slot_range) new_ranges; /* only in the log; see plan_fold_new_tasks() */
};

extern const struct schema desire_schema, verdict_schema, move_schema, rebalance_schema, room_plan_schema,
	binding_schema, task_note_schema, run_step_schema, plan_schema;

/* The number of decisions in it. An empty plan is not proposed. */
size_t plan_size(const struct plan *plan);
/* Moves the new tasks that fit into `new_ranges`, which takes cluster version 2. */
void plan_fold_new_tasks(struct plan *plan);
/* The new task of one of the range's slots. It owns nothing. */
struct task slot_range_task(const struct slot_range *range, uint32_t slot);
