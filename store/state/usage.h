/* What a node's tasks add up to. `apply` keeps it current, and the scheduler books its plans on copies. */
#pragma once

#include "proto/base/cpuset.h"
#include "proto/model/service.h"
#include "proto/model/task.h"

/* The tasks of one spec version on one node. */
struct tenant {
	uint64_t service;
	uint32_t version;
	uint32_t active;  /* drops as soon as a task is told to stop */
	uint32_t holding; /* drops only when a task is seen to have ended */
};

struct usage {
	uint32_t active;
	uint32_t shared_tasks; /* holding, without CPUs of their own */
	uint64_t shared_nano_cpus;
	uint64_t memory_bytes;
	hwloc_bitmap_t exclusive_cpus;
	port_array ports;
	ARRAY(struct tenant) tenants;
};

void usage_init(struct usage *usage);
void usage_copy(struct usage *to, const struct usage *from);
void usage_clear(struct usage *usage);
/* Counts a task as it stands now in (+1) or out (-1). A task that holds nothing changes nothing. */
void usage_count(struct usage *usage, const struct task *task, const struct service_spec *spec, int delta);

uint32_t usage_active_of(const struct usage *usage, uint64_t service);
/* The first of `ports` that is held, or NULL. */
const struct port *usage_port_taken(const struct usage *usage, const port_array *ports);

/* The shared pool is what is offered and not exclusive. */
uint32_t usage_shared_pool(const struct usage *usage, hwloc_const_bitmap_t offered);
/* The CPUs that the pool must keep for the shared tasks and their reservations, with `spec` among them if it is one. */
uint32_t usage_shared_need(const struct usage *usage, const struct service_spec *spec);
/* Whether the pool still has them once a task of `spec` is added. */
bool usage_leaves_shared_pool(const struct usage *usage, const struct service_spec *spec, hwloc_const_bitmap_t offered);
