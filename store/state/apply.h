/* One function a command. Each checks all that it can refuse before it changes anything. */
#pragma once

#include "store/state/commands.h"
#include "store/state/tables.h"

struct applying {
	struct state *state;
	uint64_t now_ms;
	uint64_t seed;
	struct outcome *outcome;
};
uint64_t applying_new_id(struct applying *applying);

/* It may take over what the payload owns. */
typedef int apply_function(struct applying *applying, void *payload, struct error *err);

apply_function apply_cluster_init, apply_cluster_update, apply_manager_add, apply_manager_move, apply_manager_remove;
apply_function apply_token_rotate, apply_context_add, apply_contexts_remove;
apply_function apply_node_join, apply_node_report, apply_node_update, apply_nodes_remove;
apply_function apply_services_put, apply_services_scale, apply_services_remove, apply_stacks_remove;
apply_function apply_plan;

/* apply_services.c: call it before a node that takes tasks ceases to. */
void apply_capacity_lost(struct applying *applying, const struct node_info *node);

/* apply_tasks.c */
void apply_task_status(struct applying *applying, struct node_info *node, const struct task_status *status);
/* Ends and unbinds a task whose node is going. */
void apply_task_orphaned(struct applying *applying, struct task_info *task);
