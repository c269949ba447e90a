#include "proto/base/cpuset.h"

#include <ctype.h>
#include <sched.h>

#include "proto/base/text.h"

hwloc_bitmap_t cpuset_new(void)
{
	return must_have(hwloc_bitmap_alloc());
}

hwloc_bitmap_t cpuset_copy(hwloc_const_bitmap_t set)
{
	return must_have(hwloc_bitmap_dup(set));
}

void cpuset_free(hwloc_bitmap_t *set)
{
	hwloc_bitmap_free(TAKE(*set));
}

static bool take_index(const char **text, unsigned *ret)
{
	if (!isdigit((unsigned char)**text))
		return false;
	char *end;
	unsigned long index = strtoul(*text, &end, 10);
	*text = end;
	*ret = (unsigned)index;
	return index < CPU_INDEX_LIMIT;
}

/* We parse lists ourselves, since hwloc takes "3-" as infinite and "010" as octal, and has no upper bound. */
int cpuset_parse(const char *list, hwloc_bitmap_t set, struct error *err)
{
	hwloc_bitmap_zero(set);
	for (const char *at = text_or(list, ""); *at;) {
		unsigned first = 0;
		bool valid = take_index(&at, &first);
		unsigned last = first;
		if (valid && *at == '-') {
			at++;
			valid = take_index(&at, &last) && last >= first;
		}
		if (valid && *at)
			valid = *at++ == ',' && *at;
		if (!valid)
			return error_set(err, -EINVAL, "expected a CPU list such as 0-3,8, not \"%.80s\"", list);
		hwloc_bitmap_set_range(set, first, (int)last);
	}
	return 0;
}

hwloc_bitmap_t cpuset_of(const char *list)
{
	hwloc_bitmap_t set = cpuset_new();
	struct error err;
	if (cpuset_parse(list, set, &err) < 0)
		hwloc_bitmap_zero(set);
	return set;
}

char *cpuset_text(hwloc_const_bitmap_t set)
{
	char *text = NULL;
	hwloc_bitmap_list_asprintf(&text, set);
	return must_have(text);
}

uint32_t cpuset_count(hwloc_const_bitmap_t set)
{
	return (uint32_t)hwloc_bitmap_weight(set);
}

int cpuset_bind_thread(pid_t thread, hwloc_const_bitmap_t set)
{
	cpu_set_t mask[CPU_INDEX_LIMIT / CPU_SETSIZE] = { 0 };
	CPUS_EACH(cpu, set)
		CPU_SET_S((size_t)cpu, sizeof(mask), mask);
	return sched_setaffinity(thread, sizeof(mask), mask) < 0 ? -errno : 0;
}

hwloc_bitmap_t cpuset_of_thread(pid_t thread)
{
	unsigned long mask[CPU_INDEX_LIMIT / LONG_BIT];
	if (sched_getaffinity(thread, sizeof(mask), (cpu_set_t *)mask) < 0)
		return NULL;
	hwloc_bitmap_t set = cpuset_new();
	hwloc_bitmap_from_ulongs(set, COUNT_OF(mask), mask);
	return set;
}
