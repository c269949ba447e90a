/* Raises the conditions of a node that is running out of disk or memory. */
#pragma once

#include "agent/base/conditions.h"

#define PRESSURE_DEFAULT UINT64_MAX

/* With less than this free, the node is low. 0 turns a condition off, and PRESSURE_DEFAULT goes by the total size. */
struct pressure_limits {
	uint64_t disk_bytes, memory_bytes;
};

struct pressure {
	struct pressure_limits limits;
	uint64_t checked_ms;
};

/* Checks the memory, and the file system of `data_dir`. It is cheap to call often. */
void pressure_check(struct pressure *pressure, const char *data_dir, struct conditions *conditions);
