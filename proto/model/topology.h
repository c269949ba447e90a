/* A machine's CPUs and memory, from hwloc. Each function fills in that part of a description. */
#pragma once

#include "proto/model/node.h"

/* CPU lists; NULL where none was given. */
struct offer {
	const char *cpus;
	const char *reserved_cpus;
	const char *shared_cpus;
	const char *isolated_cpus;
	uint64_t reserved_memory;
};

/* As far as our own cpuset allows. */
int topology_of_this_machine(const struct offer *offer, struct node_description *ret, struct error *err);
int topology_of_file(const char *xml_path, const struct offer *offer, struct node_description *ret, struct error *err);
/* So many cores of one thread, in one NUMA node. */
int topology_of_count(uint32_t count, const struct offer *offer, struct node_description *ret, struct error *err);
