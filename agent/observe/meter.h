/* The CPU and memory that this node's tasks use now. It measures only when asked. Zero is a new meter. */
#pragma once

#include "agent/task/runner.h"

struct meter {
	struct metered *tasks;
	uint64_t rests_until_ms;
};

/* Of all tasks together. Each is measured anew only as often as an idle agent can afford. */
struct resources meter_total(struct meter *meter, const struct runner *runner);
/* Of each task that is up, and at most a second old. */
void meter_tasks(struct meter *meter, const struct runner *runner, usage_reading_array *ret);
