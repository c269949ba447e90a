/* What a node's tasks add up to. `apply` keeps it current, and the scheduler books its plans on copies. */
#pragma once

#include "proto/base/cpuset.h"
#include "proto/model/task.h"
#include "proto/placement/profile.h"

/* The tasks of one spec version on one node. */
struct tenant {
	const struct profile *profile;
	uint32_t active;   /* drops as soon as a task is told to stop, or has a successor */
	uint32_t outgoing; /* those with a successor that have not been told yet */
	uint32_t holding;  /* drops only when a task is seen to have ended */
	uint32_t promised; /* in the scheduler's copies: of those holding, the ones that wait for their victims */
};

/* Hugepages count against this too, whether or not their task is aligned. */
#define WHOLE_MACHINE UINT32_MAX

struct held_share {
	struct numa_share share; /* with the sum of their amounts */
	uint32_t tasks;
};

struct usage {
	uint32_t active;
	uint32_t shared_tasks; /* holding, without CPUs of their own */
	uint64_t shared_nano_cpus;
	uint64_t memory_bytes;
	hwloc_bitmap_t exclusive_cpus;
	port_array ports;
	ARRAY(struct tenant) tenants;
	resource_count_array resources;
	string_array named; /* "KIND=ID" */
	ARRAY(struct held_share) shares;
	id_array devices; /* by device_key */
};

void usage_init(struct usage *usage);
void usage_copy(struct usage *to, const struct usage *from);
void usage_clear(struct usage *usage);
/* Counts a task as it stands now in (+1) or out (-1). A task that holds nothing changes nothing. */
void usage_count(struct usage *usage, const struct task *task, const struct profile *profile, int delta);

struct tenant *usage_tenant(const struct usage *usage, const struct profile *profile);
/* Active or promised, of any version. */
uint32_t usage_active_of(const struct usage *usage, uint64_t service);
uint32_t usage_outgoing_of(const struct usage *usage, uint64_t service);
/* The first of `ports` that is held, or NULL. */
const struct port *usage_port_taken(const struct usage *usage, const port_array *ports);
uint32_t usage_resource_held(const struct usage *usage, const char *kind);
bool usage_holds_id(const struct usage *usage, const char *kind, const char *id);
/* Zero if no task holds any. The amount of `of` is ignored. */
struct held_share usage_share(const struct usage *usage, struct numa_share of);
