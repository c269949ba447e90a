/* What the kernel has given a task, beside what it was assigned. The field names are the JSON of `ctl`. */
#pragma once

#include "proto/model/qos.h"

struct task_request {
	uint64_t task;
};

struct thread_reading {
	uint32_t pid;
	uint32_t tid;
	char *name;
	char *cpus;
	char *mems;
	uint64_t cookie;
	bool matches;
};

struct device_reading {
	char *address;
	int32_t numa;
	bool matches;
};

struct verification {
	uint64_t id;
	char *service;
	char *node;
	bool exclusive;
	char *cpus; /* its exclusive CPUs, or its part of the shared pool */
	char *mems; /* empty if it has none of its own */
	struct cookie_status *core_sched;
	ARRAY(struct thread_reading) threads;
	ARRAY(struct device_reading) devices;
	char *numa_nodes; /* every NUMA node that its CPUs, memory and devices are on */
	bool aligned;
	string_array mismatches;
};

extern const struct schema task_request_schema, thread_reading_schema, device_reading_schema, verification_schema;
