/* Durations, counted in fixed buckets. A zeroed histogram is empty. */
#pragma once

#include <stdint.h>

enum { HISTOGRAM_BOUNDS = 21 };
extern const double histogram_bounds_s[HISTOGRAM_BOUNDS];

struct histogram {
	uint64_t counts[HISTOGRAM_BOUNDS + 1]; /* not cumulative; the last bucket has no upper bound */
	double sum_s;
};

void histogram_add(struct histogram *histogram, double seconds);
