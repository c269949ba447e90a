/* What this machine has to offer. */
#pragma once

#include "proto/model/node.h"

/* CPU lists; NULL where the user gave none. */
struct offer {
	const char *cpus;
	const char *reserved_cpus;
	const char *shared_cpus;
	uint64_t reserved_memory;
};

/* Fills in the platform, CPUs and memory. Only what our own cpuset allows is offered, and no isolated CPU. */
int node_discover(const struct offer *offer, struct node_description *ret, struct error *err);
