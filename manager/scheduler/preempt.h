/* Preemption makes room for a task by evicting tasks of lower priority from one node. */
#pragma once

#include "manager/scheduler/placer.h"

typedef ARRAY(const struct task_info *) task_array;

struct preemption {
	struct candidate_node *candidate; /* NULL if no eviction would make the task fit */
	task_array victims;               /* empty if it is enough to wait for those that are stopping */
};

bool preempt_is_allowed(const struct round *round, const struct service_spec *spec);
/*
 * Finds the victims of the lowest priority, and the fewest of those, without changing anything. `only` limits the
 * search to one node, and may be NULL.
 */
struct preemption preempt_search(struct placer *placer, struct candidate_node *only);
/* Whether the task would fit there once the tasks that are stopping have ended. */
bool preempt_fits_after_stops(struct placer *placer, struct candidate_node *candidate);
/* Counts the victims as stopping, and holds the room that they leave for the task. */
void preempt_carry_out(struct placer *placer, const struct preemption *preemption, const struct task *task);
/* The same for a task that gives way to its own successor, which may go to another node. */
void preempt_replace(struct placer *placer, struct candidate_node *candidate, const struct task_info *old,
		     struct candidate_node *next_candidate, const struct task *successor);
