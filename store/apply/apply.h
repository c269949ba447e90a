/* One function a command. Each checks all that it can refuse before it changes anything. */
#pragma once

#include "store/apply/commands.h"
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
apply_function apply_plan, apply_service_rollback, apply_service_rebalance, apply_documents_remove;

/* apply_events.c */
void apply_event(struct applying *applying, const char *kind, const char *name, const char *format, ...)
	PRINTF_LIKE(4, 5);
void apply_events_of_outcome(struct applying *applying, const char *kind);

/* apply_versions.c. The first makes `version`, whose spec is copied, the service's next, and begins the update to it.
 */
void apply_new_version(struct applying *applying, struct service_info *service, struct service_version version);
void apply_resume_update(struct applying *applying, struct service_info *service);
void apply_verdict(struct applying *applying, const struct verdict *verdict);
/* For a task of the service that has ended by itself. */
void apply_task_failure(struct applying *applying, struct service_info *service, const struct task *ended,
			const char *name);
/* Call it before a node that takes tasks ceases to. */
void apply_capacity_lost(struct applying *applying, const struct node_info *node, bool loses_tasks);

/* apply_documents.c */
int apply_check_documents(const struct state *state, const struct services_put *put, struct error *err);
bool spec_uses_one_of(const struct service_spec *spec, const document_array *documents);
void apply_put_documents(struct applying *applying, struct services_put *put);
/* Points the spec at the newest versions, but for those that it shares with `kept`, which may be NULL. */
void apply_resolve_documents(const struct state *state, struct service_spec *spec, const struct service_spec *kept);
/* Points the spec at the newest versions of these only, and says whether that changed it. */
bool apply_follow_documents(const struct state *state, struct service_spec *spec, const document_array *documents);
/* Those that no service uses, but for those in `kept`, which may be NULL. */
void apply_remove_stack_documents(struct applying *applying, const char *stack, const document_array *kept);
void apply_collect_documents(struct state *state);

/* apply_volumes.c: call the second when a task has been bound, and when its agent has changed its state. */
apply_function apply_volume_update;
void apply_task_volumes(struct applying *applying, const struct task_info *task);

/* apply_tasks.c */
void apply_task_status(struct applying *applying, struct node_info *node, const struct task_status *status);
/* Ends and unbinds a task whose node is going. */
void apply_task_orphaned(struct applying *applying, struct task_info *task);

/* apply_networks.c and apply_ports.c. To settle is to check a request, and to make the choices that it leaves open. */
apply_function apply_networks_remove;
int apply_settle_networks(const struct state *state, struct services_put *put, struct error *err);
int apply_settle_ports(const struct state *state, struct services_put *put, struct error *err);
void apply_put_networks(struct applying *applying, const struct services_put *put);
/* All of the stack's but `kept`, which may be NULL. */
void apply_remove_stack_networks(struct applying *applying, const char *stack, const network_array *kept);
