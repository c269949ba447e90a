/* The replicated state, in memory, with its indexes. Only `apply` and snapshots change it. */
#pragma once

#include "proto/base/table.h"
#include "proto/messages/changes.h"
#include "proto/model/node.h"
#include "proto/model/stack.h"
#include "proto/model/template.h"
#include "proto/model/volume.h"
#include "store/state/allocations.h"
#include "store/state/audit_trail.h"
#include "store/state/layout.h"
#include "store/state/leases.h"
#include "store/state/objects.h"
#include "store/state/subnet_map.h"
#include "store/state/task_index.h"

#define FAILURE_WINDOW_MS (UINT64_C(5) * 60 * 1000)

/* How far a task that lost its slot on a down node is from losing its traffic too. See stranded.h. */
enum handover { HANDOVER_NONE, HANDOVER_PENDING, HANDOVER_DONE };

struct task_info {
	struct task_info *next_in_service;
	struct service_info *service;
	const struct profile *profile; /* NULL once the task has ended */
	struct node_info *node;        /* NULL until it is bound, and after its node is removed */
	struct task task;
	uint64_t
		order : 56; /* rises with each task that is added, which `created_ms` does not if a clock is set back */
	enum handover handover : 2;
	bool is_reporting_start : 1; /* only during a change in which its agent has started it, and nothing else */
	struct task_info *prev_in_service;
	struct task_info *prev_on_node, *next_on_node;
};

typedef ARRAY(const struct task_info *) task_array;

/* A network on which a service has a lease of its own. See service_leases.h. */
struct service_network {
	uint64_t network;
	uint64_t key;
	uint32_t tasks;   /* that hold an address there */
	uint32_t version; /* whose aliases the observer was last told of */
};

/* How many of a service's tasks of one version and run have completed, and still stand for their slots. */
struct completions {
	uint32_t version, run;
	uint32_t count;
};

struct service_info {
	struct service service;
	ARRAY(struct profile *) profiles; /* one for each version */
	struct task_info *tasks;          /* oldest first */
	struct team_info *team;           /* NULL if it has none */
	uint32_t records;                 /* the length of that list, ended tasks included */
	uint32_t serving;
	uint32_t tasks_by_state[TASK_ORPHANED + 1];
	uint32_t nominated;          /* waiting tasks that have room held for them */
	uint32_t waiting;            /* tasks that the scheduler has yet to place */
	uint32_t restarts_waiting;   /* tasks whose `task restart` has yet to begin */
	uint64_t order;              /* rises with each service that is added */
	uint64_t revision;           /* the state's, when this service or one of its tasks may last have changed */
	string_array reference_keys; /* its keys in the state's `references` */
	task_array stuck;            /* its tasks that cannot be killed */
	ARRAY(struct completions) completions;
	char *gang_key; /* its key in the state's `gangs`, or NULL */
	ARRAY(struct service_network) networks;
	uint32_t ingress_version; /* whose ports its lease on NETWORK_OF_INGRESS stands for, or 0 */
	UT_hash_handle hh, by_name;
};

/* A node with what its tasks hold. That follows from the records alone, so it is the same on every manager. */
struct node_info {
	UT_hash_handle hh; /* just before its key, so that a look-up costs one cache miss less */
	struct node node;
	struct task_info *tasks;
	bool counts_as_down; /* whether its tasks are left out of their services' `serving` */
	struct allocations allocated;
	struct layout layout;
	UT_hash_handle by_name;
};

/* Remembers a command, so that a repeat of it gets the same answer and changes nothing. */
struct receipt {
	uint64_t id;
	uint64_t time_ms;
	struct outcome outcome;
	bool is_audited; /* the command came with a record for the audit trail */
	UT_hash_handle hh;
};

/* Is told of each change as it is made, and of a removal just before it. It must not change the state. */
struct state_observer {
	void *data;
	void (*task_changed)(void *data, const struct task_info *task);
	void (*service_changed)(void *data, const struct service_info *service);
	void (*node_changed)(void *data, const struct node_info *node);
	void (*room_changed)(void *data); /* a volume or an address is free, so a waiting task may now be placed */
	void (*lease_changed)(void *data, uint64_t network, uint64_t key); /* with no change to a task or a node */
	void (*cluster_changed)(void *data);
	void (*replaced)(void *data); /* by a snapshot */
};

struct state {
	uint64_t index;
	uint64_t generation;    /* rises with every change that placement can see, and with no other */
	struct cluster cluster; /* its id is 0 until the first entry is applied */
	ARRAY(struct manager_record) managers;
	id_array removed_managers;
	struct node_info *nodes, *nodes_by_name;
	struct service_info *services, *services_by_name; /* removed services have no name */
	struct task_index tasks;
	struct receipt *receipts;
	struct team_info *teams;                                            /* by name; see teams.h */
	struct object_table stacks, documents, networks, volumes, contexts; /* stacks, from cluster version 2 */
	ARRAY(struct event) events;                                         /* the most recent, oldest first */
	struct audit_trail audit;
	uint64_t age_ms; /* the receipts' clock: unlike the wall clock, it never runs ahead of real time */

	/* These follow from the records above. */
	struct leases leases;
	subnet_map subnets;
	struct name_index references;                      /* references.h */
	struct name_index stack_documents, stack_networks; /* by the stack's name; none that was removed */
	struct name_index volume_keys;                     /* volumes.c */
	struct name_index gangs;                           /* gangs.h */
	struct name_index handovers;                       /* stranded.c */
	uint32_t erasing_volumes;
	uint32_t encrypted_networks; /* those that ask for it themselves; see encryption.h */
	uint64_t services_added, tasks_added;
	id_array loose_documents; /* versions that may have lost their last use, while an entry is applied */

	/* These belong to the manager, and outlast a snapshot. */
	uint32_t release_version; /* 0, or an older cluster version for a test to stand in for an older release */
	struct state_observer observer;
	/*
	 * For readers that keep what they have read. `revision` rises with every entry and snapshot. What was read of a
	 * service, its tasks, the networks or the cluster's settings holds while `common_revision` and the service's
	 * own stay the same. They differ between managers, so nothing in `apply` may depend on them.
	 */
	uint64_t revision, common_revision;
};

/* Service by service. The body must not delete a task. */
#define STATE_TASKS_EACH(task, state)                                                                                  \
	for (struct task_info *task = first_task_from((state)->services); task;                                        \
	     task = task->next_in_service ?: first_task_from(task->service->hh.next))
/* The oldest task of this service, or else of the next that has any. Takes and returns NULL. */
struct task_info *first_task_from(const struct service_info *service);
#define SERVICE_TASKS_EACH(task, service)                                                                              \
	for (struct task_info *task = (service)->tasks; task; task = task->next_in_service)
/* The order differs between managers, since a snapshot does not keep it, so nothing in `apply` may depend on it. */
#define NODE_TASKS_EACH(task, node) for (struct task_info *task = (node)->tasks; task; task = task->next_on_node)

/* Empties it, and keeps the observer. */
void state_clear(struct state *state);

struct node_info *state_node(const struct state *state, uint64_t id);
struct node_info *state_node_named(const struct state *state, const char *name);
struct service_info *state_service(const struct state *state, uint64_t id);
struct service_info *state_service_named(const struct state *state, const char *name);
struct task_info *state_task(const struct state *state, uint64_t id);
struct manager_record *state_manager(const struct state *state, uint64_t id);
struct receipt *state_receipt(const struct state *state, uint64_t id);

struct context *state_context(const struct state *state, uint64_t id);
struct stack_record *state_stack_named(const struct state *state, const char *name);

/* The newest cluster version that this manager understands. */
static inline uint32_t state_release_version(const struct state *state)
{
	return state->release_version ?: CLUSTER_VERSION;
}

/* Fails if this manager does not understand that cluster version. */
int cluster_version_check(const struct state *state, uint32_t version, struct error *err);

/* Whether the cluster has reached a version. Every change to what `apply` does must ask this. */
static inline bool cluster_is_at(const struct state *state, uint32_t version)
{
	return state->cluster.version >= version;
}

const struct profile *service_profile(const struct service_info *service);
/* SERVICE.SLOT, or SERVICE.NODE in a global service. */
char *task_name(const struct task_info *task);
/* The service and slot that the task acts as. Those are its own, except in a one-off. The name is borrowed. */
struct origin task_origin(const struct task_info *task);
/* What the templates of a task that has not ended stand for on that node. */
struct template_context task_template_context(const struct task_info *task, const struct node_info *node);
/* The task's own message, or else why its service's tasks wait. May be NULL. */
const char *task_message(const struct task_info *task);
/* The code that goes with that message, and with the service's own. */
enum task_reason task_reason(const struct state *state, const struct task_info *task);
enum task_reason service_waiting_reason(const struct state *state, const struct service_info *service);
/* The QoS settings that hold for a task that has not ended. */
void task_effective_qos(const struct state *state, const struct task_info *task, struct effective_qos *ret);
bool node_keeps_cookie_promise(const struct state *state, const struct node *node, const struct service_spec *spec);
bool task_is_on_down_node(const struct task_info *task);
/* Whether the task is meant to run, is running, has no fault, and is on a node that is not down. */
bool task_is_serving(const struct task_info *task);
/* Begins the event of a task whose `task restart` was given up. The reason follows. */
#define NOT_RESTARTED "is not restarted: "
/* Whether `task restart` has named it, and nothing has been done about that yet. */
bool task_awaits_restart(const struct task *task);

uint32_t node_recent_failures(const struct node *node, uint64_t service, uint32_t version, uint64_t now_ms);

/* How many tasks one plan makes or binds. Each plan has a cost for every node, so the batch grows with the nodes. */
static inline size_t plan_batch_size(const struct state *state)
{
	return MIN(MAX(4 * HASH_COUNT(state->nodes), 4096u), 65536u);
}
