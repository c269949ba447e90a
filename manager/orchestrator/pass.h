/* One look at one service. For this folder only. */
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
	uint32_t *starts_left; /* how many more tasks a job may have at once */
};

bool pass_has_room(const struct pass *pass);
/* Whether it is that late. If not, the service is looked at again then. */
bool pass_has_reached(const struct pass *pass, uint64_t wall_ms);
/* These take `message`. */
void pass_desire(const struct pass *pass, const struct task_info *task, enum desired_state desired, char *message);
void pass_stop_for_successor(const struct pass *pass, const struct task_info *task, char *message);
struct task *pass_add_task(const struct pass *pass, uint32_t slot, uint64_t pinned_node);
/* The next task of a slot, with the history of its last. */
struct task *pass_continue_slot(const struct pass *pass, const struct slot *slot);
/* It ended by itself, and the restart policy has no more for it. */
bool pass_has_given_up(const struct pass *pass, const struct task_info *task);
