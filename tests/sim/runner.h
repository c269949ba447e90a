/* Runs a range of seeds in a child process, so that a crash too is laid to its seed. */
#pragma once

#include "tests/sim/simulation.h"

struct run_result {
	struct simulation_report sum; /* `broken` is that of the last seed, which is the first to fail */
	uint64_t last_seed;
};

/* With a guard off, what the child prints as it crashes is expected, and hidden. */
struct run_result run_seeds(uint64_t first, uint64_t last, uint64_t stride, struct simulation_options options);
