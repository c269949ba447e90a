/* Sets of CPUs or memory nodes by OS index: hwloc's bitmaps, read and written as kernel lists ("2-3,10"). */
#pragma once

#include <hwloc.h>

#include "proto/base/error.h"

#define CPU_INDEX_LIMIT 8192

#define AUTO_CPUSET AUTO(cpuset_free)
#define CPUS_EACH(cpu, set) for (int cpu = hwloc_bitmap_first(set); cpu >= 0; cpu = hwloc_bitmap_next(set, cpu))

hwloc_bitmap_t cpuset_new(void);
hwloc_bitmap_t cpuset_copy(hwloc_const_bitmap_t set);
void cpuset_free(hwloc_bitmap_t *set);
/* Parses a list into `set`, replacing its content. NULL and "" are the empty set. */
int cpuset_parse(const char *list, hwloc_bitmap_t set, struct error *err);
/* Returns a new set from a list that has been validated already. An invalid list gives the empty set. */
hwloc_bitmap_t cpuset_of(const char *list);
char *cpuset_text(hwloc_const_bitmap_t set);
uint32_t cpuset_count(hwloc_const_bitmap_t set);
/* Sets the affinity of one thread; 0 is the caller. */
int cpuset_bind_thread(pid_t thread, hwloc_const_bitmap_t set);
/* Returns a thread's affinity, or NULL if the thread is gone. */
hwloc_bitmap_t cpuset_of_thread(pid_t thread);
