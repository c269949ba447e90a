#include "agent/isolate/confine.h"

#include <stdio.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "agent/isolate/cgroup_file.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

#define QUOTA_PERIOD_US 100000

struct control {
	const char *directory;
	struct short_text file;
	char *value; /* as the kernel reads it back */
	bool may_be_missing;
};

struct controls {
	const string_array *paths;
	bool is_v2;
	ARRAY(struct control) all;
};

static void controls_clear(struct controls *controls)
{
	ARRAY_EACH(control, &controls->all)
		free(control->value);
	array_clear(&controls->all);
}

/* Adds a control file to the list, and takes ownership of `value`. */
static struct control *add(struct controls *controls, enum v1_controller controller, const char *file, char *value)
{
	struct control *control = ARRAY_ADD(&controls->all);
	*control = (struct control){ controls->paths->items[controls->is_v2 ? 0 : controller], .value = value };
	snprintf(control->file.text, sizeof(control->file.text), "%s", file);
	return control;
}

static void add_cpu_time(struct controls *controls, const struct confinement *wanted)
{
	bool is_v2 = controls->is_v2;
	uint64_t quota_us = wanted->limits.nano_cpus / (NANO_PER_CPU / QUOTA_PERIOD_US);
	const char *file = is_v2 ? "cpu.max" : "cpu.cfs_quota_us";
	/* A task with exclusive CPUs gets no quota: the CPUs are its limit, and a quota would only add stalls. */
	if (wanted->is_exclusive)
		add(controls, V1_CPU, file, is_v2 ? xasprintf("max %d", QUOTA_PERIOD_US) : xstrdup("-1"))
			->may_be_missing = true;
	else if (quota_us > 0)
		add(controls, V1_CPU, file,
		    is_v2 ? xasprintf("%" PRIu64 " %d", quota_us, QUOTA_PERIOD_US) : xasprintf("%" PRIu64, quota_us));
	add(controls, V1_CPU, "cpu.idle", xasprintf("%d", wanted->is_idle))->may_be_missing = true;
	/* The kernel takes no weight for an idle cgroup. On v2 the weights run from 1 to 10000, and 100 is usual. */
	uint32_t shares = MAX(wanted->cpu_shares, LEAST_CPU_SHARES);
	if (wanted->cpu_shares > 0 && !wanted->is_idle)
		add(controls, V1_CPU, is_v2 ? "cpu.weight" : "cpu.shares",
		    xasprintf("%u", is_v2 ? MIN(MAX(shares * 100 / USUAL_CPU_SHARES, 1), 10000) : shares));
}

/* A kernel may keep no account of swap. That matters only if the machine has some. */
static void add_swap(struct controls *controls, const struct confinement *wanted)
{
	if (wanted->memswap_bytes == 0)
		return;
	uint64_t bytes = wanted->memswap_bytes - (controls->is_v2 ? wanted->limits.memory_bytes : 0);
	struct sysinfo machine;
	add(controls, V1_MEMORY, controls->is_v2 ? "memory.swap.max" : "memory.memsw.limit_in_bytes",
	    xasprintf("%" PRIu64, bytes - bytes % (uint64_t)getpagesize()))
		->may_be_missing = sysinfo(&machine) == 0 && machine.totalswap == 0;
}

/*
 * Limits both reservations and use. The first makes mmap fail cleanly, whereas with only the second the task would die
 * at a page fault.
 */
static void add_hugepages(struct controls *controls, const struct confinement *wanted, uint64_t page_bytes)
{
	uint64_t bytes = 0;
	ARRAY_EACH(asked, wanted->hugepages)
		bytes += asked->page_bytes == page_bytes ? page_bytes * asked->count : 0;
	uint64_t unit = page_bytes >= KIB * MIB ? KIB * MIB : page_bytes >= MIB ? MIB : KIB;
	for (int of_reservations = 0; of_reservations < 2; of_reservations++) {
		AUTO_FREE char *file =
			xasprintf("hugetlb.%" PRIu64 "%s.%s%s", page_bytes / unit,
				  unit == KIB   ? "KB"
				  : unit == MIB ? "MB"
						: "GB",
				  of_reservations ? "rsvd." : "", controls->is_v2 ? "max" : "limit_in_bytes");
		add(controls, V1_HUGETLB, file, xasprintf("%" PRIu64, bytes))->may_be_missing =
			of_reservations || bytes == 0;
	}
}

static struct controls controls_of(const string_array *paths, const struct confinement *wanted)
{
	struct controls controls = { paths, paths->count == 1 };
	if (paths->count == 0)
		return controls;
	/* Always write both. If they are empty, v1 admits no process, and v2 allows every CPU, isolated ones too. */
	add(&controls, V1_CPUSET, "cpuset.mems", xstrdup(wanted->mems));
	add(&controls, V1_CPUSET, "cpuset.cpus", xstrdup(wanted->cpus));
	/* v2 always moves pages along with the memory nodes. */
	if (!controls.is_v2)
		add(&controls, V1_CPUSET, "cpuset.memory_migrate", xstrdup("1"));
	uint64_t memory = wanted->limits.memory_bytes;
	if (memory > 0)
		add(&controls, V1_MEMORY, controls.is_v2 ? "memory.max" : "memory.limit_in_bytes",
		    xasprintf("%" PRIu64, memory - memory % (uint64_t)getpagesize()));
	add_swap(&controls, wanted);
	add_cpu_time(&controls, wanted);
	AUTO_ARRAY id_array sizes = { 0 };
	if (controls.is_v2 || paths->count > V1_HUGETLB)
		ARRAY_EACH(pool, wanted->all_hugepages)
			ARRAY_PUSH(&sizes, pool->page_bytes);
	id_array_make_set(&sizes);
	ARRAY_EACH(size, &sizes)
		add_hugepages(&controls, wanted, *size);
	return controls;
}

static bool differs(const struct control *control, string_array *differences)
{
	AUTO_FREE char *found = cgroup_read(control->directory, control->file.text);
	if (found ? text_equal(found, control->value) : control->may_be_missing)
		return false;
	if (differences)
		ARRAY_PUSH(differences, xasprintf("%s reads %.200s, not %.200s", control->file.text,
						  text_or(found, "nothing"), control->value));
	return true;
}

int confine(const string_array *paths, const struct confinement *wanted, string_array *changes, struct error *err)
{
	AUTO(controls_clear) struct controls controls = controls_of(paths, wanted);
	int r = 0;
	struct error later;
	/* Go on after a failure, so that the other values are still written. The first error is reported. */
	ARRAY_EACH(control, &controls.all)
		if (differs(control, changes) &&
		    cgroup_write(control->directory, control->file.text, control->value, r == 0 ? err : &later) < 0)
			r = -EIO;
	return r;
}

void confine_compare(const string_array *paths, const struct confinement *wanted, string_array *differences)
{
	AUTO(controls_clear) struct controls controls = controls_of(paths, wanted);
	ARRAY_EACH(control, &controls.all)
		differs(control, differences);
}
