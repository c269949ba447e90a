#include "agent/isolate/pins.h"

#include "agent/isolate/cgroup_file.h"
#include "proto/base/files.h"

void pins_save(const char *cgroup, pin_array *ret)
{
	AUTO_FREE char *list = file_read_trimmed_in(cgroup, "cpuset.cpus");
	AUTO_CPUSET hwloc_bitmap_t whole = cpuset_of(list);
	AUTO_ARRAY id_array threads = cgroup_threads_beneath(cgroup);
	ARRAY_EACH(tid, &threads) {
		AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_of_thread((pid_t)*tid);
		if (cpus && !hwloc_bitmap_isequal(cpus, whole))
			*ARRAY_ADD(ret) = (struct pin){ (pid_t)*tid, TAKE(cpus) };
	}
}

void pins_restore(const pin_array *pins, hwloc_const_bitmap_t cpus, hwloc_const_bitmap_t otherwise)
{
	ARRAY_EACH(pin, pins) {
		AUTO_CPUSET hwloc_bitmap_t now = cpuset_of_thread(pin->tid);
		hwloc_bitmap_and(pin->cpus, pin->cpus, cpus);
		if (now && !hwloc_bitmap_isequal(now, pin->cpus))
			cpuset_bind_thread(pin->tid, hwloc_bitmap_iszero(pin->cpus) ? otherwise : pin->cpus);
	}
}

void pins_clear(pin_array *pins)
{
	ARRAY_EACH(pin, pins)
		cpuset_free(&pin->cpus);
	array_clear(pins);
}
