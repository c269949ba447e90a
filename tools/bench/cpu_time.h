#pragma once

#include <time.h>

/* This thread's, which other work on the machine disturbs least. */
static inline double cpu_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}
