/* The host's own processes, which no agent moves: all but the kernel's threads, agents, shims, tasks and the caller. */
#pragma once

#include "proto/base/cpuset.h"

struct host_processes {
	size_t count;
	string_array names;  /* each once, by the lowest pid that has it */
	hwloc_bitmap_t cpus; /* of those asked about, the ones that they reach */
};

/* Those with a thread that may run on any of `cpus`. */
struct host_processes host_processes_on(hwloc_const_bitmap_t cpus);
void host_processes_clear(struct host_processes *host_processes);
