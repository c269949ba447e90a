#include "agent/node/host_processes.h"

#include <unistd.h>

#include "agent/isolate/tree.h"
#include "agent/shim/port_holder.h"
#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

static char *name_of(pid_t pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/comm", pid);
	return file_read_trimmed(path);
}

/* Rules out kernel threads and zombies, which have no arguments. Agents and their helpers avoid exclusive CPUs. */
static bool is_the_hosts(pid_t pid, const char *name)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/cmdline", pid);
	AUTO_BUFFER struct buffer arguments = { 0 };
	struct error ignored;
	file_read(path, 4 * MIB, &arguments, &ignored);
	size_t second = strlen(buffer_text(&arguments)) + 1;
	bool is_agent = text_equal(name, "paddock") && second < arguments.size &&
			text_equal(buffer_text(&arguments) + second, "agent");
	bool is_helper = text_equal(name, "paddock-dns") || text_equal(name, PORT_HOLDER_NAME);
	return arguments.size > 0 && !is_agent && !is_helper;
}

static id_array shims_and_tasks(const process_array *processes)
{
	id_array pids = { 0 };
	ARRAY_EACH(process, processes) {
		AUTO_FREE char *name = name_of(process->id.pid);
		if (!text_equal(name, SHIM_PROGRAM))
			continue;
		ARRAY_PUSH(&pids, (uint64_t)process->id.pid);
		AUTO_ARRAY process_array tree = tree_processes(processes, process->id.pid, &(id_array){ 0 });
		ARRAY_EACH(member, &tree)
			ARRAY_PUSH(&pids, (uint64_t)member->id.pid);
	}
	id_array_make_set(&pids);
	return pids;
}

static hwloc_bitmap_t reach_of(const struct process *process)
{
	hwloc_bitmap_t reach = cpuset_new();
	AUTO_ARRAY thread_array threads = { 0 };
	process_threads(process, &threads);
	ARRAY_EACH(thread, &threads) {
		AUTO_CPUSET hwloc_bitmap_t allowed = cpuset_of_thread(thread->tid);
		if (allowed)
			hwloc_bitmap_or(reach, reach, allowed);
	}
	return reach;
}

struct host_processes host_processes_on(hwloc_const_bitmap_t cpus)
{
	struct host_processes found = { .cpus = cpuset_new() };
	AUTO_ARRAY process_array processes = processes_now();
	AUTO_ARRAY id_array ours = shims_and_tasks(&processes);
	ARRAY_EACH(process, &processes) {
		pid_t pid = process->id.pid;
		AUTO_FREE char *name = name_of(pid);
		if (!name || pid == getpid() || id_set_has(&ours, (uint64_t)pid) || !is_the_hosts(pid, name))
			continue;
		AUTO_CPUSET hwloc_bitmap_t reach = reach_of(process);
		if (!hwloc_bitmap_intersects(reach, cpus))
			continue;
		found.count++;
		hwloc_bitmap_or(found.cpus, found.cpus, reach);
		if (!text_listed(&found.names, name))
			ARRAY_PUSH(&found.names, TAKE(name));
	}
	hwloc_bitmap_and(found.cpus, found.cpus, cpus);
	return found;
}

void host_processes_clear(struct host_processes *host_processes)
{
	string_array_clear(&host_processes->names);
	cpuset_free(&host_processes->cpus);
}
