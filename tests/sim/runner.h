/* Runs a range of seeds in a child process for each CPU, so that a crash too is laid to its seed. */
#pragma once

#include "tests/sim/simulation.h"

struct run_result {
	struct simulation_report sum; /* `broken` is that of `last_seed`, the lowest that failed */
	uint64_t last_seed;
};

void report_add(struct simulation_report *sum, const struct simulation_report *more);
/* With a guard off, what the child prints as it crashes is expected, and hidden. */
struct run_result run_seeds(uint64_t first, uint64_t last, uint64_t stride, struct simulation_options options);
