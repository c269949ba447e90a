/* Durations, counted in fixed buckets. Zero is empty. */
#pragma once

#include <stdint.h>

enum { HISTOGRAM_BOUNDS = 21 };
extern const double histogram_bounds_s[HISTOGRAM_BOUNDS];

struct histogram {
	uint64_t counts[HISTOGRAM_BOUNDS + 1]; /* each above the bound before it; the last has no bound */
	double sum_s;
};

void histogram_add(struct histogram *histogram, double seconds);
