#include "agent/isolate/tree.h"

#include <signal.h>

#include "proto/base/files.h"

static void collect(void *processes, const struct process *process)
{
	ARRAY_PUSH((process_array *)processes, *process);
}

process_array processes_now(void)
{
	process_array processes = { 0 };
	processes_visit(collect, &processes);
	return processes;
}

static id_array descendants_of(const process_array *processes, pid_t ancestor)
{
	id_array found = { 0 };
	/* The list was not read in one instant, so with reused pids it could hold a cycle. */
	for (size_t next = 0; found.count <= processes->count; ancestor = (pid_t)found.items[next++]) {
		ARRAY_EACH(process, processes)
			if (process->parent == ancestor)
				ARRAY_PUSH(&found, (uint64_t)process->id.pid);
		if (next == found.count)
			break;
	}
	return found;
}

void process_bind(pid_t pid, hwloc_const_bitmap_t cpus)
{
	AUTO_FREE char *directory = xasprintf("/proc/%d/task", pid);
	AUTO(string_array_clear) string_array threads = { 0 };
	directory_list(directory, &threads);
	ARRAY_EACH(thread, &threads)
		cpuset_bind_thread((pid_t)strtol(*thread, NULL, 10), cpus);
}

void tree_bind(const process_array *processes, pid_t ancestor, hwloc_const_bitmap_t cpus)
{
	AUTO_ARRAY id_array pids = descendants_of(processes, ancestor);
	ARRAY_EACH(pid, &pids)
		process_bind((pid_t)*pid, cpus);
}

bool tree_kill(struct process_id task)
{
	/* Only while it lives is its pid, and so its session's id, certain to be the task's. */
	if (!process_is_alive(task))
		return true;
	AUTO_ARRAY process_array processes = processes_now();
	AUTO_ARRAY id_array pids = descendants_of(&processes, task.pid);
	ARRAY_EACH(process, &processes)
		if (process->session == task.pid || id_array_has(&pids, (uint64_t)process->id.pid))
			kill(process->id.pid, SIGKILL);
	return false;
}
