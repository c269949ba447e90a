/* CPU lists. One that is accepted is finite, and prints as a list of the same set. */
#include "proto/base/cpuset.h"
#include "tests/fuzz/fuzz.h"

void fuzz_one(struct bytes input)
{
	AUTO_FREE char *text = fuzz_text(input);
	AUTO_CPUSET hwloc_bitmap_t set = cpuset_new();
	struct error err;
	if (cpuset_parse(text, set, &err) < 0)
		return;
	assert(hwloc_bitmap_weight(set) >= 0 && hwloc_bitmap_last(set) < CPU_INDEX_LIMIT);
	AUTO_FREE char *printed = cpuset_text(set);
	AUTO_CPUSET hwloc_bitmap_t again = cpuset_of(printed);
	assert(hwloc_bitmap_isequal(set, again));
}

void fuzz_begin(void)
{
	fuzz_seed_text("0,2-3,10-11,8191");
}
