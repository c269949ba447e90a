#include "proto/base/clock.h"

#include <stdio.h>
#include <time.h>

static uint64_t read_ms(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

uint64_t clock_wall_ms(void)
{
	return read_ms(CLOCK_REALTIME);
}

uint64_t clock_monotonic_ms(void)
{
	return read_ms(CLOCK_MONOTONIC);
}

struct short_text time_text(uint64_t wall_ms)
{
	struct short_text out = { "" };
	time_t seconds = (time_t)(wall_ms / 1000);
	struct tm parts;
	if (gmtime_r(&seconds, &parts)) {
		size_t length = strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%S", &parts);
		snprintf(out.text + length, sizeof(out.text) - length, ".%03uZ", (unsigned)(wall_ms % 1000));
	}
	return out;
}
