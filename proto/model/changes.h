/* Changes that people ask for. Each is both the body of an RPC and the payload of a command in the log. */
#pragma once

#include "proto/model/cluster.h"
#include "proto/model/service.h"

/* Accepted whole or not at all. */
struct services_put {
	char *stack; /* empty for `service create`, which never replaces a service */
	bool prune;
	ARRAY(struct service_definition) services;
};

struct service_scale {
	char *service;
	uint32_t replicas;
};

struct services_scale {
	ARRAY(struct service_scale) scales;
};

/* Of services, stacks, nodes or managers, by name or id prefix. */
struct removal {
	string_array names;
	bool force;
};

struct node_update {
	char *node;
	bool sets_availability;
	int availability;
	label_array add_labels;
	string_array remove_labels;
	taint_array add_taints;    /* each replaces one of the same key and effect */
	taint_array remove_taints; /* by key, and by effect if it has one */
};

enum change_action { ACTION_UNCHANGED, ACTION_CREATED, ACTION_UPDATED, ACTION_SCALED, ACTION_REMOVED };
extern const struct enum_name change_action_names[];

struct change {
	uint64_t id;
	char *name;
	int action;
};

/* What a command did. */
struct outcome {
	uint32_t status; /* enum status */
	char *message;
	ARRAY(struct change) changes;
	string_array warnings;
	string_array obstacles; /* what a wait would fail on, for those who do not wait */
};

extern const struct schema services_put_schema, service_scale_schema, services_scale_schema, removal_schema,
	node_update_schema, change_schema, outcome_schema;

void outcome_add(struct outcome *outcome, uint64_t id, const char *name, int action);
