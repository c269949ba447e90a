#include "agent/task/pool.h"

#include <unistd.h>

#include "agent/isolate/tree.h"
#include "proto/base/log.h"
#include "proto/base/text.h"

static hwloc_bitmap_t shared_pool(const struct runner *runner)
{
	hwloc_bitmap_t pool = cpuset_new();
	ARRAY_EACH(cpu, &runner->description->cpus)
		hwloc_bitmap_set(pool, cpu->index);
	TABLE_EACH(task, runner->tasks) {
		if (task->phase == PHASE_ENDED || text_is_empty(task->record.cpus))
			continue;
		AUTO_CPUSET hwloc_bitmap_t held = cpuset_of(task->record.cpus);
		hwloc_bitmap_andnot(pool, pool, held);
	}
	return pool;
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
	hwloc_bitmap_t pool = shared_pool(runner);
	bool moved = !runner->pool || !hwloc_bitmap_isequal(pool, runner->pool);
	cpuset_free(&runner->pool);
	runner->pool = pool;
	AUTO_CPUSET hwloc_bitmap_t reserved = cpuset_of(runner->description->reserved_cpus);
	hwloc_const_bitmap_t ours = hwloc_bitmap_iszero(reserved) ? pool : reserved;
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
