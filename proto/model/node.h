/* Nodes: the machines that agents run on. */
#pragma once

#include "proto/model/service.h"

#define HOSTNAME_LABEL "kubernetes.io/hostname"

enum node_role { NODE_WORKER, NODE_MANAGER }; /* by the token it joined with; for constraints only */
enum node_state { NODE_READY, NODE_DOWN };
enum availability { AVAILABILITY_ACTIVE, AVAILABILITY_PAUSE, AVAILABILITY_DRAIN };
enum enforcement { ENFORCEMENT_AFFINITY, ENFORCEMENT_CGROUP_V1, ENFORCEMENT_CGROUP_V2 };
extern const struct enum_name node_role_names[], node_state_names[], availability_names[], enforcement_names[];

/* A hardware thread. A core or cache is named by the lowest CPU in it; the rest are OS indexes. */
struct cpu {
	uint32_t index;
	uint32_t core;
	uint32_t cache;
	uint32_t numa;
	uint32_t socket;
};

/* A generic resource: a plain count, or with `ids` that many named ones. */
struct offered_resource {
	char *kind;
	uint32_t count;
	string_array ids;
};
typedef ARRAY(struct offered_resource) offered_resource_array;

/* What an agent says of its machine. */
struct node_description {
	char *address;
	char *os;
	char *arch;
	label_array labels;
	int enforcement;
	ARRAY(struct cpu) cpus;      /* offered to tasks, ascending */
	char *shared_cpus;           /* those of them that are never handed out as exclusive */
	char *reserved_cpus;         /* not offered */
	uint64_t memory_bytes;       /* offered to tasks */
	uint64_t withheld_nano_cpus; /* of its last CPU, on a simulated node with a fraction */
	offered_resource_array resources;
	bool simulated;
};

/* Recent failures of one spec version on one node. */
struct failure_record {
	uint64_t service;
	uint32_t version;
	ARRAY(uint64_t) times_ms;
};

struct node {
	uint64_t id;
	char *name;
	int role;
	int state;
	int availability;
	label_array labels; /* set through ctl; they win over the description's */
	struct node_description description;
	taint_array taints;
	ARRAY(struct failure_record) failures;
};

extern const struct schema cpu_schema, offered_resource_schema, node_description_schema, failure_record_schema,
	node_schema;

int node_description_check(const struct node_description *description, struct error *err);
const char *node_label(const struct node *node, const char *key);
void node_all_labels(const struct node *node, label_array *ret);
const struct offered_resource *node_resource(const struct node *node, const char *kind);
uint32_t resource_total(const struct offered_resource *resource);
bool arch_is_same(const char *a, const char *b);
bool node_takes_tasks(const struct node *node);
