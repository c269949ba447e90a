/* A machine's CPUs, memory and hugepages, from hwloc. Each function fills in that part of a description. */
#pragma once

#include "proto/model/node.h"

/* CPU lists; NULL where none was given. */
struct offer {
	const char *cpus;
	const char *reserved_cpus;
	const char *shared_cpus;
	const char *offered_isolated; /* or "all" */
	const char *isolated_cpus;    /* as the kernel has them */
	uint64_t reserved_memory;
	bool is_lenient; /* the lists were checked once, and the machine may have lost some of their CPUs since */
};

/* As far as our own cpuset allows. */
int topology_of_this_machine(const struct offer *offer, struct node_description *ret, struct error *err);
int topology_of_file(const char *xml_path, const struct offer *offer, struct node_description *ret, struct error *err);
/* So many cores of one thread, in one NUMA node. */
int topology_of_count(uint32_t count, const struct offer *offer, struct node_description *ret, struct error *err);
/* In equal parts, to the NUMA nodes that have CPUs. */
void topology_set_memory(struct node_description *description, uint64_t bytes);
