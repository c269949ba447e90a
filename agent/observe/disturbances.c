#include "agent/observe/disturbances.h"

#include <ctype.h>

#include "agent/isolate/cgroup_file.h"
#include "agent/task/quiet.h"
#include "agent/tune/cpu_files.h"
#include "agent/tune/interrupts.h"
#include "proto/base/files.h"
#include "proto/base/text.h"

/* All are counted, but the list is capped so that the reply fits in a frame. */
enum { NEIGHBOURS_LISTED = 1024 };

struct search {
	const struct tuner *tuner;
	hwloc_const_bitmap_t cpus;
	id_array tuned_threads; /* those beneath the cgroup of --tune-host=cgroup:PATH */
	struct disturbances *found;
	string_array *intruders;
};

/* Adds a neighbour that may run on `allowed`, and takes ownership of its name. */
static void add_neighbour(struct search *search, struct neighbour neighbour, hwloc_bitmap_t allowed, bool is_intruder)
{
	hwloc_bitmap_and(allowed, allowed, search->cpus);
	text_mend_utf8(neighbour.name);
	neighbour.cpus = cpuset_text(allowed);
	if (is_intruder && neighbour.kind == NEIGHBOUR_WORKQUEUES)
		ARRAY_PUSH(search->intruders, xasprintf("unbound workqueues may run on its CPUs %s", neighbour.cpus));
	else if (is_intruder)
		ARRAY_PUSH(search->intruders,
			   xasprintf("%s %u (%s) may run on its CPUs %s",
				     neighbour.kind == NEIGHBOUR_PROCESS ? "process" : "kernel thread", neighbour.pid,
				     neighbour.name, neighbour.cpus));
	if (search->found->neighbour_count++ < NEIGHBOURS_LISTED)
		ARRAY_PUSH(&search->found->neighbours, neighbour);
	else
		schema_clear(&neighbour_schema, &neighbour);
}

static void look_at_process(struct search *search, const struct process *process)
{
	AUTO_ARRAY thread_array threads = { 0 };
	AUTO_CPUSET hwloc_bitmap_t reach = cpuset_new();
	bool is_intruder = false;
	process_threads(process, &threads);
	ARRAY_EACH(thread, &threads) {
		AUTO_CPUSET hwloc_bitmap_t allowed = cpuset_of_thread(thread->tid);
		if (!allowed || !hwloc_bitmap_intersects(allowed, search->cpus))
			continue;
		hwloc_bitmap_or(reach, reach, allowed);
		is_intruder |=
			!search->tuner->scope->cgroup || id_set_has(&search->tuned_threads, (uint64_t)thread->tid);
	}
	/* A bound kernel thread with several CPUs is a worker, and the workqueues' mask says whether it gets work. */
	if (process->is_kernel_thread && process->is_bound) {
		search->found->bound_kernel_threads += cpuset_count(reach) == 1;
		return;
	}
	AUTO_FREE char *path = xasprintf("/proc/%d/comm", process->id.pid);
	char *name = hwloc_bitmap_iszero(reach) ? NULL : file_read_trimmed(path);
	if (name)
		add_neighbour(
			search,
			(struct neighbour){ process->is_kernel_thread ? NEIGHBOUR_KERNEL_THREAD : NEIGHBOUR_PROCESS,
					    (uint32_t)process->id.pid, name },
			reach, is_intruder);
}

static void find_neighbours(struct search *search, const struct local_task *task, process_array *all)
{
	AUTO_FREE char *mask = file_read_trimmed(WORKQUEUE_MASK);
	AUTO_CPUSET hwloc_bitmap_t of_workqueues = cpu_mask_parse(mask);
	if (hwloc_bitmap_intersects(of_workqueues, search->cpus))
		add_neighbour(search, (struct neighbour){ NEIGHBOUR_WORKQUEUES, .name = xstrdup("unbound workqueues") },
			      of_workqueues, !search->tuner->scope->cgroup);
	AUTO_ARRAY process_array own = local_task_processes(task, all);
	AUTO_ARRAY id_array own_pids = { 0 };
	ARRAY_EACH(process, &own)
		ARRAY_PUSH(&own_pids, (uint64_t)process->id.pid);
	id_array_make_set(&own_pids);
	/* Processes come first, since kernel threads could fill the list. */
	for (int of_kernel = 0; of_kernel < 2; of_kernel++)
		ARRAY_EACH(process, all)
			if (process->is_kernel_thread == of_kernel && !process_has_ended(process) &&
			    !id_set_has(&own_pids, (uint64_t)process->id.pid))
				look_at_process(search, process);
}

static hwloc_bitmap_t interrupt_cpus(const char *irq, const char *file)
{
	AUTO_FREE char *directory = xasprintf("/proc/irq/%s", irq);
	AUTO_FREE char *list =
		file_read_trimmed_in(directory, file) ?: file_read_trimmed_in(directory, "smp_affinity_list");
	return cpuset_of(list);
}

static void look_at_device(struct search *search, struct interrupt_reading *reading)
{
	/* The kernel picks an effective CPU among the allowed ones, but may move there only at the next interrupt. */
	AUTO_CPUSET hwloc_bitmap_t allowed = interrupt_cpus(reading->irq, "smp_affinity_list");
	AUTO_CPUSET hwloc_bitmap_t effective = interrupt_cpus(reading->irq, "effective_affinity_list");
	reading->routed =
		hwloc_bitmap_intersects(allowed, search->cpus) && hwloc_bitmap_intersects(effective, search->cpus);
	reading->fixed = id_array_has(&search->tuner->fixed_interrupts, strtoull(reading->irq, NULL, 10));
	/* A fixed interrupt of these CPUs alone is a queue that only the task's own I/O uses. */
	bool is_harmless = reading->fixed && (reading->served == 0 || hwloc_bitmap_isincluded(allowed, search->cpus));
	if (reading->routed && !is_harmless && !search->tuner->scope->cgroup)
		ARRAY_PUSH(search->intruders,
			   xasprintf("interrupt %s (%s) is sent to its CPUs%s", reading->irq, reading->name,
				     reading->fixed ? ", and only a boot can move it; see `paddock doctor`" : ""));
}

static uint64_t count_at_start(const char *counts, const char *irq)
{
	AUTO_FREE char *key = xasprintf("\n%s ", irq);
	const char *line = strstr(counts, key);
	return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

static void find_interrupts(struct search *search, const struct local_task *task)
{
	AUTO_FREE char *saved = file_read_trimmed_in(task->directory, INTERRUPTS_FILE);
	AUTO_FREE char *counts = xasprintf("\n%s", text_or(saved, ""));
	search->found->since_boot = saved == NULL;
	AUTO(interrupts_clear) interrupt_array interrupts = interrupts_read(search->cpus);
	ARRAY_EACH(reading, &interrupts) {
		uint64_t at_start = count_at_start(counts, reading->irq);
		reading->served -= MIN(reading->served, at_start);
		if (isdigit((unsigned char)*reading->irq))
			look_at_device(search, reading);
		if (reading->served > 0 || reading->routed)
			schema_copy(&interrupt_reading_schema, ARRAY_ADD(&search->found->interrupts), reading);
	}
}

struct disturbances *disturbances_find(const struct runner *runner, const struct local_task *task, process_array *all,
				       string_array *intruders)
{
	const struct tuning_scope *scope = runner->tuner->scope;
	AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_of(task->record.held.cpus);
	AUTO_CPUSET hwloc_bitmap_t tickless = cpus_that_are("nohz_full");
	AUTO_ARRAY id_array tuned_threads = scope->cgroup ? cgroup_threads_beneath(scope->cgroup) : (id_array){ 0 };
	hwloc_bitmap_and(tickless, tickless, cpus);
	struct disturbances *found = NEW(struct disturbances);
	*found = (struct disturbances){ .quiet = task->record.quiet_cpus,
					.node_quiet = (int)scope->level,
					.tuned_cgroup = scope->cgroup ? xstrdup(scope->cgroup) : NULL,
					.tickless_cpus = cpuset_text(tickless) };
	struct search search = { runner->tuner, cpus, tuned_threads, found, intruders };
	find_interrupts(&search, task);
	find_neighbours(&search, task, all);
	return found;
}
