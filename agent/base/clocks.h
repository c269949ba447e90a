/* The kernel's clocks in nanoseconds, for measuring CPU time. */
#pragma once

#include <stdint.h>
#include <time.h>
#include <unistd.h>

#include "proto/base/units.h"

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* Converts the clock ticks in which /proc gives times. */
static inline uint64_t ticks_to_ns(uint64_t ticks)
{
	return ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}
