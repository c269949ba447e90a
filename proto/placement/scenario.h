/* Scenario and fleet files: JSON, one object a line. docs/placement.md describes them. */
#pragma once

#include "proto/model/holdings.h"
#include "proto/model/node.h"

struct scenario_port {
	uint32_t port;
	int protocol;
};

struct scenario_task {
	char *node; /* of one that is placed, or where a global service's must go */
	char *service;
	char *stack;
	uint32_t version;
	uint32_t cpu_milli;
	uint32_t memory_mib;
	ARRAY(struct scenario_port) host_ports;
	struct service_spec spec; /* the part of it that placement reads */
	/* What a placed one holds. */
	bool stopping;
	struct holdings held;
};

struct scenario_device {
	char *resource;
	char *address;
	char *numa; /* so that -1 and nothing at all are both unknown */
};

struct scenario_node {
	struct node node; /* its name, labels and taints; a saved scenario has the rest too */
	bool unschedulable;
	uint32_t cpu_milli;
	uint32_t memory_mib;
	char *topology; /* the path of an hwloc XML file */
	char *reserved_cpus;
	char *isolated_cpus;
	offered_resource_array resources;
	uint32_t recent_failures; /* of the task's version */
	ARRAY(struct scenario_device) devices;
	hugepage_pool_array hugepages;
	char *core_sched;
};

struct scenario {
	char *name;
	ARRAY(struct scenario_node) nodes;
	ARRAY(struct scenario_task) placed;
	struct scenario_task task;
	struct qos_settings qos;
};

extern const struct schema scenario_port_schema, scenario_task_schema, scenario_device_schema, scenario_node_schema,
	scenario_schema;

/* Fills in the node's description and availability from the file's plainer fields. */
int scenario_node_complete(struct scenario_node *node, struct error *err);
