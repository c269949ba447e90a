/* Scenario and fleet files: JSON, one object a line. docs/placement.md describes them. */
#pragma once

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
	char *cpus;
	label_array named_resources;
};

/* These are read so that a fleet file is checked whole; no task can ask for them. */
struct scenario_device {
	char *resource;
	char *address;
	int32_t numa;
};

struct scenario_hugepages {
	char *size;
	uint32_t numa;
	uint32_t count;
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
	ARRAY(struct scenario_hugepages) hugepages;
	bool core_sched;
};

struct scenario {
	char *name;
	ARRAY(struct scenario_node) nodes;
	ARRAY(struct scenario_task) placed;
	struct scenario_task task;
};

extern const struct schema scenario_port_schema, scenario_task_schema, scenario_device_schema,
	scenario_hugepages_schema, scenario_node_schema, scenario_schema;

/* Fills in the node's description and availability from the file's plainer fields. */
int scenario_node_complete(struct scenario_node *node, struct error *err);
