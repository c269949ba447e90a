/*
 * Real replicas (libraft, the guards, membership, apply, snapshots) in one thread, on a simulated clock, network
 * and disks. One seed gives one run. Writes go on through partitions, broken links, crashes, disk stalls,
 * transfers and changes of membership; then the faults stop and the cluster must converge.
 */
#pragma once

#include "proto/base/error.h"

struct simulation_report {
	struct error broken; /* the first invariant that failed, or empty */
	unsigned acknowledged, terms, most_voters, removals, snapshots;
	uint64_t digest; /* of the final state */
};

struct simulation_report simulate(uint64_t seed, unsigned guards_off);
