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

/* What an agent says of its machine. */
struct node_description {
	char *address;
	char *os;
	char *arch;
	label_array labels;
	int enforcement;
	ARRAY(struct cpu) cpus; /* offered to tasks, ascending */
	char *shared_cpus;      /* those of them that are never handed out as exclusive */
	char *reserved_cpus;    /* not offered */
	uint64_t memory_bytes;  /* offered to tasks */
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
	uint64_t generation; /* rises with every change that placement rules can see */
	ARRAY(struct failure_record) failures;
};

extern const struct schema cpu_schema, node_description_schema, failure_record_schema, node_schema;

int node_description_check(const struct node_description *description, struct error *err);
const char *node_label(const struct node *node, const char *key);
void node_all_labels(const struct node *node, label_array *ret);
/* The node's value for the `by` of a placement rule, or NULL. */
const char *node_domain(const struct node *node, const char *by);
bool node_takes_tasks(const struct node *node);
