/*
 * A node's allocations are the sum of what its tasks have reserved or hold, as opposed to their measured usage. `apply`
 * keeps them current, and the scheduler tries out its plans on copies.
 */
#pragma once

#include "proto/base/cpuset.h"
#include "proto/model/task.h"
#include "proto/placement/profile.h"

/* Counts the tasks of one spec version on one node. */
struct version_count {
	const struct profile *profile;
	uint32_t active;   /* drops as soon as a task is told to stop, or has a successor */
	uint32_t outgoing; /* have a successor, and have not been told to stop yet */
	uint32_t holding;  /* drops only when a task is seen to have ended */
	uint32_t promised; /* only in the scheduler's copies: of those holding, the ones not yet started */
};

/* Stands for the machine in place of a NUMA node. Hugepages count against it whether or not their task is aligned. */
#define WHOLE_MACHINE UINT32_MAX

/* The sum of the tasks' shares of one kind on one NUMA node. */
struct held_share {
	struct numa_share share; /* with the sum of their amounts */
	uint32_t tasks;
};

/* The members that point to const are changed only by allocations.c, which keeps their flag and their capacity. */
struct allocations {
	uint32_t active;
	uint32_t shared_tasks; /* tasks that hold room here and have no CPUs of their own */
	uint64_t shared_nano_cpus;
	uint64_t memory_bytes;
	bool has_exclusive_cpus; /* saves a cache miss in each check of a node */
	hwloc_const_bitmap_t exclusive_cpus;
	port_array ports;
	ARRAY(const struct version_count) versions;
	uint64_t newest_serial; /* no profile in `versions` has a higher one */
	resource_count_array resources;
	string_array named; /* the named generic resources that are held, as "KIND=ID" */
	ARRAY(struct held_share) shares;
	id_array devices; /* by device_key */
};

void allocations_init(struct allocations *allocated);
void allocations_copy(struct allocations *to, const struct allocations *from);
/* Makes `to` hold whatever either holds: each CPU, device and name, and the larger of each share of a NUMA node. */
void allocations_merge(struct allocations *to, const struct allocations *other);
void allocations_clear(struct allocations *allocated);
/* Counts a task as it stands now in (+1) or out (-1). A task that holds nothing changes nothing. */
void allocations_count(struct allocations *allocated, const struct task *task, const struct profile *profile,
		       int delta);

/* Marks one task of the version, which has been counted in already, as promised. */
void allocations_promise(struct allocations *allocated, const struct profile *profile);
void allocations_hold_cpus(struct allocations *allocated, hwloc_const_bitmap_t cpus);
const struct version_count *allocations_of_version(const struct allocations *allocated, const struct profile *profile);
/* Counts the service's active and promised tasks, of any version. */
uint32_t allocations_active_of(const struct allocations *allocated, uint64_t service);
uint32_t allocations_outgoing_of(const struct allocations *allocated, uint64_t service);
uint32_t allocations_resource_held(const struct allocations *allocated, const char *kind);
bool allocations_holds_id(const struct allocations *allocated, const char *kind, const char *id);
/* Returns what is held of the share that `of` names, which is zero if nothing is. The amount in `of` is ignored. */
struct held_share allocations_share(const struct allocations *allocated, struct numa_share of);
