/* Measures the CPU and memory usage of this node's tasks, but only when asked. A zeroed meter is ready for use. */
#pragma once

#include "agent/task/runner.h"

struct meter {
	struct metered *tasks;
	uint64_t rests_until_ms;
};

/* Returns the usage of all tasks together. It reuses earlier readings as needed to keep an idle agent cheap. */
struct resources meter_total(struct meter *meter, const struct runner *runner);
/* Lists the usage of each running task, from readings that are at most a second old. */
void meter_tasks(struct meter *meter, const struct runner *runner, usage_reading_array *ret);
