/* The cluster itself, and its managers. */
#pragma once

#include "proto/model/qos.h"

/* The newest set of commands and fields that this release can apply. */
#define CLUSTER_VERSION 1

#define MOST_MANAGERS 9
#define DEFAULT_NODE_TIMEOUT_MS 10000
#define LEAST_NODE_TIMEOUT_MS 3000
#define MOST_NODE_TIMEOUT_MS 86400000
#define DEFAULT_TASK_HISTORY 5
#define MOST_TASK_HISTORY 1000

enum manager_role { MANAGER_SPARE, MANAGER_STANDBY, MANAGER_VOTER };
extern const struct enum_name manager_role_names[];

struct cluster_settings {
	uint64_t node_timeout_ms; /* of silence, before a node is down */
	uint32_t task_history;    /* records a slot, the live one included */
	struct qos_settings qos;
};

struct cluster {
	uint64_t id;
	uint32_t version;
	uint64_t epoch; /* state is ordered by (epoch, index) */
	struct cluster_settings settings;
	struct bytes sealed_secrets; /* the CA's key and the join secrets, under the cluster key */
};

struct manager_record {
	uint64_t id;
	char *name;
	char *address;
};

extern const struct schema cluster_settings_schema, cluster_schema, manager_record_schema;

/* Both are fractions of the node timeout, so that an agent can lose its manager and find another well within it. */
uint64_t settings_heartbeat_ms(const struct cluster_settings *settings);
/* How long an agent bears a silent manager, and a manager a silent leader, before the agent moves on. */
uint64_t settings_patience_ms(const struct cluster_settings *settings);
