/* What a task's cgroup is to say. One list of settings serves its start, a move of the shared pool and repairs. */
#pragma once

#include "agent/isolate/cgroups.h"

struct confinement {
	const char *cpus;
	const char *mems;
	bool is_exclusive;
	bool is_idle;
	struct resources limits;
	const hugepage_count_array *hugepages;
	const hugepage_pool_array *all_hugepages; /* of sizes that it did not ask for, it gets none */
};

/* Writes what differs, and adds to `changes`, if given, what each was. */
int confine(const string_array *paths, const struct confinement *wanted, string_array *changes, struct error *err);
/* The same list of differences, with nothing written. */
void confine_compare(const string_array *paths, const struct confinement *wanted, string_array *differences);
