/* A pass is one run of the orchestrator over one service. This header is private to its folder. */
#pragma once

#include "manager/orchestrator/orchestrator.h"
#include "manager/orchestrator/slots.h"

struct pass {
	const struct state *state;

	const struct service *service;
	const struct service_version *current;
	const struct profile *profile;
	struct restart_policy restart;
	struct slots slots;
	uint64_t wall_ms;
	struct plan *plan;
	uint64_t *wake_ms;
	uint32_t *starts_left; /* how many more tasks may start under a job's `max_concurrent` */
};

bool pass_has_room(const struct pass *pass);
/* Whether that time has come. If it has not, another pass is arranged for then. */
bool pass_has_reached(const struct pass *pass, uint64_t wall_ms);
/* These three set a task's desired state, and take ownership of `message`. */
void pass_desire(const struct pass *pass, const struct task_info *task, enum desired_state desired, char *message);
void pass_stop_for_successor(const struct pass *pass, const struct task_info *task, char *message);
void pass_stop_for_reason(const struct pass *pass, const struct task_info *task, enum task_reason reason,
			  char *message);
struct task *pass_add_task(const struct pass *pass, uint32_t slot, uint64_t pinned_node);
/* Adds the slot's next task, which inherits the restart history of the last. */
struct task *pass_continue_slot(const struct pass *pass, const struct slot *slot);
/* Whether the task ended by itself and the restart policy allows no further attempt. */
bool pass_has_given_up(const struct pass *pass, const struct task_info *task);
