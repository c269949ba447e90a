/* What the daemons say to each other. */
#pragma once

#include "proto/messages/endpoint.h"
#include "proto/model/cluster.h"
#include "proto/model/node.h"
#include "proto/model/task.h"

struct join_request {
	struct bytes secret;
	char *name;
	char *manager_address;                /* a manager gives this, */
	struct node_description *description; /* an agent this */
	/* How a simulated node begins. */
	taint_array taints;
	int availability;
	bool rejoins; /* a node whose certificate has expired, and which must still be known */
};

/* Also the answer to a renewal, and to a new context. */
struct join_reply {
	char *certificate;
	char *ca_certificate;
	struct bytes cluster_key; /* for managers */
	string_array managers;
	struct bytes sealed_ca_key; /* for managers */
};

struct context_request {
	char *name;
	int role; /* enum context_role */
	uint64_t life_ms;
	char *public_key;
};

/* Opens a session, with the description and every status; later ones carry what changed. */
struct node_report {
	uint64_t node; /* filled in by the manager, from the certificate */
	struct node_description *description;
	ARRAY(struct task_status) statuses;
	uint64_t cleared_epoch; /* nothing runs here that the state of this epoch does not know */
	/* The manager fills these in, so that `apply` can tell a late or repeated report from a new one. */
	uint64_t session;
	uint64_t number;           /* within the session, from 1 */
	bool takes_over;           /* it may make its session the node's, */
	uint64_t previous_session; /* if the node's is still this one */
	uint32_t agent_version;    /* these two come only with `takes_over` */
	char *release;
};

struct heartbeat {
	struct resources *usage; /* of all its tasks; NULL from a simulated node */
};

/* To a manager, of the nodes whose sessions it has. An agent answers of its tasks, whatever is asked. */
struct usage_request {
	bool of_nodes;
	id_array of_tasks_on; /* nodes */
	bool with_releases;   /* also asks for a reading of each node's release */
};

struct usage_reading {
	uint64_t id; /* of a node or a task */
	struct resources usage;
	char *release; /* a reading that has this has no usage */
};
typedef ARRAY(struct usage_reading) usage_reading_array;

struct task_launch {
	char *service;
	uint32_t slot;
	struct holdings held;
	struct service_spec spec;
	struct task_network *network; /* NULL on the host's */
};

struct assignment {
	uint64_t id;
	int desired;
	int state;
	struct task_launch *launch; /* while the task is yet to be started */
	struct effective_qos qos;
};

/* One item of a session's stream. */
struct assignments {
	uint64_t epoch;
	uint64_t index;
	bool complete; /* `known` lists every task that the cluster has on this node; any other is to go */
	id_array known;
	ARRAY(struct assignment) changed;
	id_array forgotten;
	string_array managers;
	struct cluster_settings settings;
	bool wants_all_clear; /* the node owes a report with `cleared_epoch` */
	struct network_news *networks;
};

/* Follower to leader: the nodes it has heard from. Leader to follower: the managers. */
struct heard_from {
	id_array ids;
};

/* A message between replicas; only the store looks inside. */
struct opaque {
	struct bytes bytes;
};

struct name_request {
	char *name;
};

extern const struct schema join_request_schema, join_reply_schema, context_request_schema, node_report_schema,
	task_launch_schema, assignment_schema, assignments_schema, heard_from_schema, opaque_schema,
	name_request_schema, heartbeat_schema, usage_request_schema, usage_reading_schema;
