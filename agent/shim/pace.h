/*
 * Limits the CPU time that a shim spends on its task's output. The shim is outside the task's cgroup, so a task that
 * floods could otherwise use a whole CPU whatever its limit. While the shim rests, the pipes fill and the task waits.
 */
#pragma once

#include <stdint.h>

struct pace {
	int64_t share;      /* of one CPU, in millionths; 0 is no limit */
	int64_t used_us;    /* our CPU time when it was last counted */
	int64_t settled_us; /* the moment by which the share covers all that was counted */
};

/* Counts the CPU time since the last call. Returns how many milliseconds to rest before the next read, or 0. */
int pace_rest_ms(struct pace *pace);
