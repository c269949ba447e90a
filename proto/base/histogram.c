#include "proto/base/histogram.h"

const double histogram_bounds_s[HISTOGRAM_BOUNDS] = { 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01,
						      0.025,  0.05,    0.1,    0.25,  0.5,    1,     2.5,
						      5,      10,      30,     60,    300,    900,   3600 };

void histogram_add(struct histogram *histogram, double seconds)
{
	unsigned bucket = 0;
	while (bucket < HISTOGRAM_BOUNDS && seconds > histogram_bounds_s[bucket])
		bucket++;
	histogram->counts[bucket]++;
	histogram->sum_s += seconds;
}
