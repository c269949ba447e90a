/*
 * One function for each command. Each checks all that it can refuse before it changes anything.
 *
 * Managers of older releases apply the same log, so a change to what any of these does, even to a message, must be
 * made only where cluster_is_at() says that the cluster has reached the version that brings it.
 */
#pragma once

#include "store/apply/commands.h"
#include "store/state/references.h"
#include "store/state/tables.h"

/* What a command is applied with. The time and the seed come from its entry. */
struct applying {
	struct state *state;
	uint64_t now_ms;
	uint64_t seed;
	struct outcome *outcome;
	bool is_repeat;    /* set by a command that finds its work done by an earlier try under another id */
	uint64_t deployer; /* as in the command */
	struct name_index owners_of_removed; /* the teams of the objects that it has removed, by id */
};
uint64_t applying_new_id(struct applying *applying);

/* It may take over what the payload owns. */
typedef int apply_function(struct applying *applying, void *payload, struct error *err);

apply_function apply_cluster_init, apply_cluster_update, apply_manager_add, apply_manager_move, apply_manager_remove;
apply_function apply_version_raise, apply_token_rotate, apply_context_add, apply_contexts_remove;
apply_function apply_node_join, apply_node_report, apply_node_update, apply_nodes_remove;
apply_function apply_services_put, apply_services_scale, apply_services_remove, apply_stacks_remove;
apply_function apply_plan, apply_service_rollback, apply_service_rebalance, apply_documents_remove;
apply_function apply_document_relabel;
apply_function apply_networks_remove, apply_volume_update, apply_tasks_restart, apply_service_run;
apply_function apply_team_put, apply_teams_remove, apply_make_room;
apply_function apply_rotation_begin, apply_rotation_advance, apply_rotation_ready, apply_documents_reseal,
	apply_node_keys;

/* apply_rotation.c */
typedef bool staleness_check(const struct state *state, const void *payload);
staleness_check services_put_is_stale, token_rotation_is_stale, documents_reseal_is_stale;
/* Has every manager erase the entry that is being applied, since an earlier cluster key opens some of it. */
void apply_erase_entry(struct applying *applying);

/* apply_audit.c */
apply_function apply_audit;
/* Completes a command's record with its outcome, and takes over what it owns. `about` is as in struct op_row. */
void apply_audit_outcome(struct applying *applying, struct audit_record *record, const char *about);

/* apply_claims.c */
apply_function apply_node_claim, apply_node_defence;

/* apply_protected_labels.c */
int apply_check_protected_labels(const struct cluster *cluster, const struct cluster_settings *wanted,
				 struct error *err);
/* Edits the keys as `wanted` says, and every node's labels with them. Returns whether anything changed. */
bool apply_protected_labels(struct applying *applying, const struct cluster_settings *wanted);
/* Takes the protected ones out of all that an agent sets, and makes them the node's ignored labels. */
void apply_ignore_protected_labels(struct applying *applying, struct node *node, label_array *of_agent);
/* Gives a joiner the labels of the down node whose name it takes. Anyone with a token can, so none is protected. */
void apply_inherit_labels(struct applying *applying, struct node *joiner, const struct node *namesake);

/* apply_objects.c. Cluster version 1 has no stamps and no records of stacks, so none are made there. */
/* Records in an object's header, and in its stack's, that this entry changes it. */
void apply_stamp(struct applying *applying, struct object *object);
/* The same for a new object, which also gets its time of creation. */
void apply_stamp_new(struct applying *applying, struct object *object);
void apply_stamp_cluster(struct applying *applying);
/* Replaces an object's labels, and stamps it if they differ. The labels are set at any version. */
void apply_set_labels(struct applying *applying, struct object *object, const label_array *labels);
/* Creates, stamps or deletes a stack's record, so that it exists while the stack owns anything. Takes NULL. */
void apply_stack_changed(struct applying *applying, const char *name);

/* apply_services.c: fails if the service has changed since that index, unless it is 0. */
int apply_check_index(const struct service *service, uint64_t if_index, struct error *err);

/* apply_moves.c */
/* Checks that the moves can still be made, and describes them. It changes nothing. */
int apply_foresee_room(const struct state *state, const struct room_plan *plan, struct outcome *ret, struct error *err);
/* Drops the service's planned moves that are over. */
void apply_forget_moves(const struct state *state, struct service *service);

/* apply_teams.c */
/* Call it before a node that was down counts again. It records each team that the node's tasks take past a bound. */
void apply_teams_regain_node(struct applying *applying, const struct node_info *node);
/* Finds the team that is to own the request's stack, which may be none. */
int apply_choose_team(const struct state *state, const struct services_put *put, struct team_info **ret,
		      struct error *err);
/* Gives a stack and all of its services to a team, or with NULL to none. */
void apply_stack_team(struct applying *applying, const char *name, struct team_info *team);

/* apply_events.c */
void apply_event(struct applying *applying, const char *kind, const char *name, const char *format, ...)
	PRINTF_LIKE(4, 5);
/* Notes in the event just added which object has changed, and how. `state` may be NULL. */
void apply_event_object(struct applying *applying, uint64_t id, enum event_action action, const char *state);
void apply_events_of_outcome(struct applying *applying, const char *kind);
/* Makes the event just added, a task's failure, take the place of its service's last such event with the same cause. */
void apply_fold_failure(struct applying *applying, const char *service);

/* apply_versions.c */
/* Copies `version`, makes it the service's next, and begins the update to it. Without a digest, a node finds one. */
void apply_new_version(struct applying *applying, struct service_info *service, struct service_version version);
void apply_resume_update(struct applying *applying, struct service_info *service);
void apply_verdict(struct applying *applying, const struct verdict *verdict);
/* Whether a task that has ended by itself should not have, and did so before it had run for the monitor time. */
bool apply_ended_too_soon(const struct state *state, const struct task *ended, const struct restart_policy *restart,
			  uint64_t monitor_ms);
/* Counts a task that has ended by itself against the service's update, if that is watching it. */
void apply_task_failure(struct applying *applying, struct service_info *service, const struct task *ended,
			const char *name);
/* Lowers the number of running tasks that updates wait for. Call it before a node stops taking tasks. */
void apply_capacity_lost(struct applying *applying, const struct node_info *node, bool loses_tasks);

/* Makes a task the current version's as it is. The node's allocations follow. */
void apply_task_goes_on(struct applying *applying, struct task_info *task);
/* Whether the task's node suits the current version. */
bool apply_task_may_stay(const struct state *state, const struct task_info *task);

/* apply_resize.c */
/* What is known of the cluster while one service's tasks are resized. */
struct resizing {
	bool knows_held_nodes;
	id_array held_nodes; /* on which room is held for a waiting task */
};
/*
 * For a task that differs from the current version in nothing but its size: returns whether it can go on as that
 * version now. If its agent must first lower a memory limit, it is added to the service's `shrinking`.
 */
bool apply_resize(struct applying *applying, struct resizing *resizing, struct task_info *task);
void apply_shrink_answer(struct applying *applying, struct task_info *task, const struct shrink_answer *answer);
/* Withdraws the questions that agents have not answered. */
void apply_shrinks_end(struct applying *applying, struct service_info *service);

/* apply_images.c */
/* As `specs_run_alike`, but from cluster version 2 on the size and the login to the registry make no difference. */
bool apply_specs_run_alike(const struct state *state, const struct service_spec *a, const struct service_spec *b);
/* The digest that a new version starts with, or NULL if a node is to look its tag up. */
const char *apply_next_digest(const struct state *state, const struct service *service,
			      const struct service_version *next, const struct service_definition *asked);
/*
 * Leaves the service's login in its next spec as it is, so that new content makes no version. Nodes are always sent the
 * newest.
 */
void apply_keep_login(const struct state *state, const struct service_info *service, bool is_update,
		      struct service_spec *spec);
/* Pins a version to the digest that an agent reports, unless it is pinned already. Both texts may be NULL. */
void apply_pin(struct applying *applying, struct service_info *service, uint32_t version, const char *digest,
	       const char *warning);
/* A task's fetch is for its service's current version, so every change of the update must end them all. */
void apply_fetch_begin(struct applying *applying, uint64_t task);
void apply_fetch_report(struct applying *applying, struct task_info *task, const struct image_fetch *report);
void apply_fetches_end(struct applying *applying, struct service_info *service);

/* apply_runs.c */
#define EVENT_OF_RUN "job"
/* Call it when a service has a new version. `before` is the schedule of the last one, and may be NULL. */
void apply_schedule(struct applying *applying, struct service *service, const struct schedule *before);
/* Starts a run outside the schedule, if the service has one. */
void apply_run_now(struct applying *applying, struct service_info *info);
void apply_run_step(struct applying *applying, struct run_step *step);

/* apply_restarts.c */
/* Leaves the serving tasks that still wait for their `task restart` as they are. */
void apply_cancel_restarts(struct applying *applying, struct service_info *service, const char *why);
/* Call it when a task has ended by itself. A successor's early failure cancels the restarts that would follow. */
void apply_judge_successor(struct applying *applying, const struct task_info *ended);

/* apply_one_offs.c */
/* Fails for a one-off, which can only be looked at and removed. */
int apply_refuse_one_off(const struct service *service, struct error *err);
/* Call it before a task is told to be removed. If the task is a one-off's, the one-off goes with it. */
void apply_retire_one_off(struct applying *applying, struct service_info *service);

/* apply_defaults.c */
/* Gives the secrets whose mode was not stated the one that the cluster's defaults have. */
void apply_default_modes(const struct state *state, struct service_spec *spec);
/*
 * Makes a mount of docker.sock lead to the cluster's API, if the defaults say so. `edited` is the spec that this one
 * edits, or NULL. If that binds the node's own socket, the bind stays, since a change would restart the tasks.
 */
void apply_default_docker_api(const struct state *state, const struct service_spec *edited, struct service_spec *spec);

/* apply_mounts.c */
/* Takes the labels out of the spec's mounts. */
volume_labels_array apply_take_volume_labels(struct service_spec *spec);
/* Takes over `given`. An edit keeps the labels of the volumes that it gives none. */
void apply_volume_labels(struct applying *applying, struct service_info *service, volume_labels_array given,
			 bool is_edit);
/* Adds the labels that a bound task's service has for its volumes. */
void apply_label_volumes(struct applying *applying, const struct task_info *task);
void apply_warn_of_namesakes(struct applying *applying, const struct service_info *service);

/* apply_labels.c */
/* The sets for a service's next labels: a copy of `given`, or else `before` with the edits made in it. May be NULL. */
struct label_sets *apply_next_label_sets(const struct label_sets *given, const struct label_sets *before,
					 const label_array *labels);
/* Copies the current version's service labels into the service's header. */
void apply_service_labels(const struct state *state, struct service *service);

/* apply_virtual_ips.c */
/* Sets a service's endpoint mode in place, which makes no version, and frees the addresses that it no longer needs. */
void apply_endpoint_mode(struct applying *applying, struct service_info *service, int mode, struct change *change);
/* Allots the virtual IPs that these services are to have and lack. One that no network can spare is a warning. */
void apply_virtual_ips(struct applying *applying, const service_list *services);
/* Call it when the cluster's defaults have changed. */
void apply_default_endpoint_mode(struct applying *applying);

/* apply_documents.c */
int apply_check_documents(const struct state *state, const struct services_put *put, struct error *err);
void apply_put_documents(struct applying *applying, struct services_put *put);
/* The services whose current spec names one of these documents, oldest first. */
void apply_find_document_users(const struct state *state, const document_array *documents, service_list *ret);
/* Points the spec at the newest versions, except for those that it shares with `kept`, which may be NULL. */
void apply_resolve_documents(const struct state *state, struct service_spec *spec, const struct service_spec *kept);
/* Indexes documents by kind and name, for the function below. The index borrows them. */
struct name_index apply_index_documents(const document_array *documents);
/* Points the spec at the newest versions of the indexed documents only, and says whether that changed it. */
bool apply_follow_documents(const struct state *state, struct service_spec *spec, const struct name_index *documents);
/* Removes those of the stack that no service uses, except for those in `kept`, which may be NULL. */
void apply_remove_stack_documents(struct applying *applying, const char *stack, const document_array *kept);

/* apply_volumes.c: call it when a task has been bound, and when its agent has changed its state. */
void apply_task_volumes(struct applying *applying, const struct task_info *task);

/* apply_gangs.c. The checks look at the gangs as the request would leave them. */
int apply_check_gangs(const struct state *state, const struct services_put *put, struct error *err);
/* `services` has the service of each of the request's items. */
int apply_check_gang_scales(const struct state *state, const struct services_scale *scale,
			    struct service_info *const *services, struct error *err);
/* Call it when the service is to run members anew. If its gang needs all, those that have completed run again too. */
void apply_gang_runs_again(struct applying *applying, const struct service_info *service);
/*
 * Takes the first of these bindings, which is of a gang's member, and those after it that are of the same gang. If the
 * gang is not running, it binds all of them or none. Returns how many it took.
 */
size_t apply_gang_bindings(struct applying *applying, struct binding *bindings, size_t count);

/* apply_tasks.c */
/* Whether the task can be bound so now. `node` may be NULL. */
bool apply_may_bind(const struct state *state, const struct task_info *task, const struct node_info *node,
		    const struct binding *binding);
/* Takes over the binding's holdings. */
void apply_bind(struct applying *applying, struct task_info *task, struct node_info *node, struct binding *binding);
void apply_task_status(struct applying *applying, struct node_info *node, const struct task_status *status);
/* Ends and unbinds a task whose node is being removed. */
void apply_task_orphaned(struct applying *applying, struct task_info *task);

/* apply_encryption.c */
int apply_check_network_encryption(const struct state *state, const struct network *existing,
				   const struct network *wanted, struct error *err);
void apply_network_encryption(struct applying *applying, struct network *network, bool is_on);
/* Refuses, or warns of, the nodes that cannot encrypt. */
int apply_check_cluster_encryption(struct applying *applying, const struct cluster_settings *wanted, struct error *err);

/* apply_networks.c and apply_ports.c. The first two check a request, and choose the subnets or ports that it leaves
 * open. */
int apply_choose_subnets(const struct state *state, struct services_put *put, struct error *err);
int apply_choose_ports(const struct state *state, struct services_put *put, struct error *err);
/*
 * Below cluster version 2, `apply` must take a port that would open on a manager's own, as release 1.0.0 does. These
 * two refuse the request before it enters the log.
 */
int apply_foresee_manager_ports(const struct state *state, const struct services_put *put, struct error *err);
int apply_foresee_rollback(const struct state *state, const struct service_rollback *request, struct error *err);
void apply_put_networks(struct applying *applying, const struct services_put *put);
/* Removes those of the stack that no service uses, except for those in `kept`, which may be NULL. */
void apply_remove_stack_networks(struct applying *applying, const char *stack, const network_array *kept);
/* That version, or with 0 the last that was good. May be NULL. */
const struct service_version *apply_rollback_target(const struct service_info *info, uint32_t number);

/* apply_owners.c */
/* These two return a copy of a team's name, or NULL. `maker` is the team of whoever makes the volume. */
char *apply_new_volume_team(const struct state *state, const char *name, const char *maker);
char *apply_event_team(const struct state *state, const char *kind, const char *name);
/* Gives the volumes that only this stack uses to the team that the stack is about to have, which may be NULL. */
void apply_hand_over_volumes(struct applying *applying, const struct stack_record *stack, const char *team);
/* Forgets what a removed team owned, so that a new team of its name inherits nothing. */
void apply_disown(struct state *state, const char *team);
/* An object's event is made after its removal, when its owner can no longer be looked up. The first keeps it for the
 * second. */
void apply_note_removal(struct applying *applying, const struct object *object);
void apply_own_removal_event(struct applying *applying, struct event *event);
