#include "agent/isolate/confine.h"

#include <stdio.h>
#include <sys/sysinfo.h>

#include "agent/isolate/cgroup_file.h"
#include "agent/isolate/weights.h"
#include "proto/base/files.h"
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
	bool resets; /* it also lists the values that a new cgroup has anyway */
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
	uint64_t quota_us = wanted->size.limits.nano_cpus / (NANO_PER_CPU / QUOTA_PERIOD_US);
	const char *file = is_v2 ? "cpu.max" : "cpu.cfs_quota_us";
	/* A task with exclusive CPUs gets no quota: the CPUs are its limit, and a quota would only add stalls. */
	if (wanted->is_exclusive || (quota_us == 0 && controls->resets))
		add(controls, V1_CPU, file, is_v2 ? xasprintf("max %d", QUOTA_PERIOD_US) : xstrdup("-1"))
			->may_be_missing = true;
	else if (quota_us > 0)
		add(controls, V1_CPU, file,
		    is_v2 ? xasprintf("%" PRIu64 " %d", quota_us, QUOTA_PERIOD_US) : xasprintf("%" PRIu64, quota_us));
	struct control *idle = add(controls, V1_CPU, "cpu.idle", xasprintf("%d", wanted->is_idle));
	idle->may_be_missing = true;
	/* The kernel takes no weight for an idle cgroup. Before Linux 5.15, the least weight has to do instead. */
	AUTO_FREE char *can_idle = wanted->is_idle ? file_read_trimmed_in(idle->directory, "cpu.idle") : NULL;
	uint32_t weight = wanted->is_idle ? LEAST_CPU_SHARES : wanted->cpu_weight;
	if (!can_idle && (weight != USUAL_CPU_SHARES || controls->resets))
		add(controls, V1_CPU, cpu_weight_file(is_v2), cpu_weight_text(weight, is_v2));
}

static char *limit_text(const struct controls *controls, uint64_t bytes)
{
	return controls->is_v2 && bytes >= INT64_MAX ? xstrdup("max") : cgroup_bytes_text(bytes);
}

/* A kernel may keep no account of swap. That matters only if the machine has some. */
static void add_swap(struct controls *controls, const struct task_size *size)
{
	uint64_t bytes = size_memswap_limit(size);
	struct sysinfo machine;
	bool is_moot = bytes == NO_LIMIT || (sysinfo(&machine) == 0 && machine.totalswap == 0);
	if (controls->is_v2 && bytes != NO_LIMIT)
		bytes -= MIN(bytes, size->limits.memory_bytes);
	/* A memory limit alone works on such a kernel, so only `memswap_limit` needs the file. */
	add(controls, V1_MEMORY, controls->is_v2 ? "memory.swap.max" : "memory.memsw.limit_in_bytes",
	    limit_text(controls, bytes))
		->may_be_missing = is_moot || size->memswap_bytes == 0;
}

static void add_memory_limits(struct controls *controls, const struct confinement *wanted)
{
	uint64_t limit = wanted->size.limits.memory_bytes ?: NO_LIMIT, before = NO_LIMIT;
	if (limit == NO_LIMIT && !controls->resets)
		return;
	/* On v1 the limit on memory may never be above that on memory and swap, so they are raised in the other order.
	 */
	if (!controls->is_v2)
		cgroup_read_number(controls->paths->items[V1_MEMORY], "memory.limit_in_bytes", &before);
	if (limit > before)
		add_swap(controls, &wanted->size);
	add(controls, V1_MEMORY, controls->is_v2 ? "memory.max" : "memory.limit_in_bytes", limit_text(controls, limit));
	if (limit <= before)
		add_swap(controls, &wanted->size);
}

/*
 * memory.min would have the kernel kill a task rather than take its neighbour's page cache, even on a NUMA node that
 * was promised to the task. v1 has only a soft limit, which newer kernels ignore.
 */
static void add_memory_protection(struct controls *controls, const struct confinement *wanted)
{
	uint64_t reserved = wanted->size.reservations.memory_bytes;
	if (controls->is_v2 && (reserved > 0 || controls->resets))
		add(controls, V1_MEMORY, "memory.low", cgroup_bytes_text(reserved));
}

static void add_size(struct controls *controls, const struct confinement *wanted)
{
	add_memory_limits(controls, wanted);
	add_memory_protection(controls, wanted);
	add_cpu_time(controls, wanted);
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
	add_size(&controls, wanted);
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
	AUTO_FREE char *found = file_read_trimmed_in(control->directory, control->file.text);
	if (found ? text_equal(found, control->value) : control->may_be_missing)
		return false;
	if (differences)
		ARRAY_PUSH(differences, xasprintf("%s reads %.200s, not %.200s", control->file.text,
						  text_or(found, "nothing"), control->value));
	return true;
}

static int write_controls(const struct controls *controls, string_array *changes, struct error *err)
{
	int r = 0;
	struct error later;
	/* Go on after a failure, so that the other values are still written. The first error is reported. */
	ARRAY_EACH(control, &controls->all)
		if (differs(control, changes) &&
		    cgroup_write(control->directory, control->file.text, control->value, r == 0 ? err : &later) < 0)
			r = -EIO;
	return r;
}

int confine(const string_array *paths, const struct confinement *wanted, string_array *changes, struct error *err)
{
	AUTO(controls_clear) struct controls controls = controls_of(paths, wanted);
	return write_controls(&controls, changes, err);
}

int confine_resize(const string_array *paths, const struct confinement *wanted, struct error *err)
{
	AUTO(controls_clear) struct controls controls = { paths, paths->count == 1, .resets = true };
	if (paths->count > 0)
		add_size(&controls, wanted);
	return write_controls(&controls, NULL, err);
}

void confine_compare(const string_array *paths, const struct confinement *wanted, string_array *differences)
{
	AUTO(controls_clear) struct controls controls = controls_of(paths, wanted);
	ARRAY_EACH(control, &controls.all)
		differs(control, differences);
}
