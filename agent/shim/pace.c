#include "agent/shim/pace.h"

#include <sys/param.h>
#include <time.h>

/* Up to BURST_US of CPU time is saved up, so that a task that writes a lot now and then never waits. */
enum { MILLION = 1000000, BURST_US = 100000, LEAST_REST_MS = 10, MOST_REST_MS = 1000 };

static int64_t clock_us(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (int64_t)now.tv_sec * MILLION + now.tv_nsec / 1000;
}

int pace_rest_ms(struct pace *pace)
{
	if (pace->share == 0)
		return 0;
	int64_t now_us = clock_us(CLOCK_MONOTONIC), used_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
	int64_t earliest_us = now_us - (int64_t)BURST_US * MILLION / pace->share;
	pace->settled_us = pace->used_us == 0 ? earliest_us
					      : MAX(pace->settled_us, earliest_us) +
							(used_us - pace->used_us) * MILLION / pace->share;
	pace->used_us = used_us;
	int64_t rest_ms = (pace->settled_us - now_us) / 1000;
	return rest_ms < LEAST_REST_MS ? 0 : (int)MIN(rest_ms, MOST_REST_MS);
}
