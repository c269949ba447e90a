#include "agent/task/pool.h"

#include <unistd.h>

#include "agent/isolate/tree.h"
#include "proto/base/log.h"
#include "proto/base/text.h"

static void take_away_exclusive(const struct runner *runner, hwloc_bitmap_t cpus)
{
	TABLE_EACH(task, runner->tasks) {
		if (task->phase == PHASE_ENDED || text_is_empty(task->record.cpus))
			continue;
		AUTO_CPUSET hwloc_bitmap_t held = cpuset_of(task->record.cpus);
		hwloc_bitmap_andnot(cpus, cpus, held);
	}
}

/* Takes `now`. Returns whether it differs from what `*kept` was. */
static bool keep(hwloc_bitmap_t *kept, hwloc_bitmap_t now)
{
	bool differs = !*kept || !hwloc_bitmap_isequal(*kept, now);
	cpuset_free(kept);
	*kept = now;
	return differs;
}

static void move_shared_task(const struct runner *runner, const struct local_task *task, process_array *processes)
{
	AUTO_FREE char *pool = cpuset_text(runner->pool);
	struct error err;
	if (task->record.cgroups.count == 0) {
		if (processes->count == 0)
			*processes = processes_now();
		tree_bind(processes, task->shim.shim.pid, runner->pool);
	} else if (cgroup_set_cpus(&task->record.cgroups, pool, &err) < 0) {
		log_warning("a task of %s may run on other tasks' exclusive CPUs: %s", task->record.service,
			    err.message);
	}
}

void pool_update(struct runner *runner)
{
	hwloc_bitmap_t pool = cpuset_new(), ours = cpuset_of(runner->description->reserved_cpus);
	ARRAY_EACH(cpu, &runner->description->cpus)
		hwloc_bitmap_set(pool, cpu->index);
	take_away_exclusive(runner, pool);
	take_away_exclusive(runner, ours); /* they may have been reserved only since a task got them */
	if (hwloc_bitmap_iszero(ours))
		hwloc_bitmap_copy(ours, pool);
	bool moved = keep(&runner->pool, pool);
	moved |= keep(&runner->own_cpus, ours);
	if (moved)
		process_bind(getpid(), ours);

	AUTO_ARRAY process_array processes = { 0 };
	TABLE_EACH(task, runner->tasks) {
		if (task->phase != PHASE_SUPERVISED || !(moved || (task->needs_binding && !task->start_watch)))
			continue;
		/* One that is still starting may yet set the affinity that it was given. */
		task->needs_binding = task->start_watch != NULL;
		process_bind(task->shim.shim.pid, ours);
		if (text_is_empty(task->record.cpus) && !hwloc_bitmap_iszero(pool))
			move_shared_task(runner, task, &processes);
	}
}
