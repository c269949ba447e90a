#include "agent/task/lifecycle.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/isolate/cgroups.h"
#include "agent/isolate/realtime.h"
#include "agent/isolate/tree.h"
#include "agent/tune/partition.h"
#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

struct local_task *local_task_new(const char *data_dir, const struct task_record *record)
{
	struct local_task *task = NEW(struct local_task);
	schema_copy(&task_record_schema, &task->record, record);
	task->data_dir = data_dir;
	task->directory = task_directory(data_dir, record->id);
	task->status = (struct task_status){ record->id, TASK_ASSIGNED, .exit_code = NO_EXIT_CODE };
	task->is_reported = true;
	return task;
}

void local_task_free(struct local_task *task)
{
	assert(!task->shim_watch && !task->start_watch);
	directory_remove(task->directory);
	schema_clear(&task_record_schema, &task->record);
	schema_free(&task_launch_schema, task->launch);
	schema_free(&fetch_order_schema, task->fetch_order);
	schema_clear(&task_status_schema, &task->status);
	schema_clear(&task_status_schema, &task->ending);
	array_clear(&task->delays);
	schema_free(&health_check_schema, task->check);
	array_clear(&task->exec_shims);
	free(task->next_size);
	free(task->unhealthy);
	free(task->image);
	free(task->directory);
	free(task);
}

static int open_directory(const struct local_task *task)
{
	return open(task->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void read_shim_status(struct local_task *task)
{
	AUTO_CLOSE int directory = open_directory(task);
	if (directory >= 0)
		shim_status_read(directory, &task->shim);
}

static bool shim_holds_lock(const struct local_task *task)
{
	AUTO_CLOSE int directory = open_directory(task);
	return directory >= 0 && flock(directory, LOCK_SH | LOCK_NB) < 0;
}

void local_task_end(struct local_task *task, int state, const char *message)
{
	task->ending = (struct task_status){ .id = task->record.id,
					     .state = state,
					     .message = message ? xstrdup(message) : NULL,
					     .pid = (uint32_t)task->shim.task.pid,
					     .exit_code = NO_EXIT_CODE };
	if (message)
		text_mend_utf8(task->ending.message);
	schema_free(&task_launch_schema, TAKE(task->launch));
	task->phase = PHASE_CLEARING;
	ARRAY_EACH(exec_shim, &task->exec_shims)
		kill((pid_t)*exec_shim, SIGTERM);
}

static char *shim_warning(const struct local_task *task)
{
	char *warning = *task->shim.reason ? xstrdup(task->shim.reason) : NULL;
	if (warning)
		text_mend_utf8(warning);
	return warning;
}

static void end_as_exited(struct local_task *task)
{
	int status = task->shim.wait_status;
	bool out_of_memory = status != 0 && cgroup_saw_oom_kill(&task->record.cgroups);
	AUTO_FREE char *how = WIFEXITED(status) ? xasprintf("exit status %d", WEXITSTATUS(status))
						: xasprintf("killed by %s", signal_text(WTERMSIG(status)).text);
	AUTO_FREE char *message = xasprintf("%s%s", how, out_of_memory ? ", out of memory" : "");
	local_task_end(task,
		       task->unhealthy          ? TASK_FAILED
		       : task->shim.was_stopped ? TASK_SHUTDOWN
		       : status == 0            ? TASK_COMPLETE
						: TASK_FAILED,
		       task->unhealthy ?: message);
	task->ending.reason = out_of_memory && task->ending.state == TASK_FAILED ? REASON_OUT_OF_MEMORY : REASON_NONE;
	task->ending.start_warning = shim_warning(task);
	task->ending.exit_code = exit_code_of(status);
}

/* Ends the task as its status file says. If the shim recorded no end, it uses `lost_state` and the message `lost`. */
static void conclude(struct local_task *task, int lost_state, const char *lost)
{
	read_shim_status(task);
	if (task->shim.phase == SHIM_EXITED)
		end_as_exited(task);
	else if (task->shim.phase == SHIM_NOT_STARTED)
		local_task_end(task, task->shim.was_stopped ? TASK_SHUTDOWN : TASK_REJECTED, task->shim.reason);
	else
		local_task_end(task, lost_state, lost);
}

static void notice_start(struct local_task *task)
{
	read_shim_status(task);
	if (task->shim.phase != SHIM_RUNNING || task->status.state >= TASK_STARTING)
		return;
	SCOPED(exec_context, context);
	struct error ignored; /* without the file, the task has no health check */
	exec_context_load(task->directory, &context, &ignored);
	task->check = TAKE(context.health);
	AUTO_FREE char *has_passed = task->check ? file_read_trimmed_in(task->directory, HEALTHY_FILE) : NULL;
	task->status.state = task->check && !has_passed ? TASK_STARTING : TASK_RUNNING;
	task->status.pid = (uint32_t)task->shim.task.pid;
	task->status.start_warning = shim_warning(task);
	if (task->status.fault == REASON_NONE)
		free(TAKE(task->status.message)); /* it said what the start was waiting for */
	if (task->status.start_warning && !task->status.message)
		task->status.message = xasprintf("warning: %s", task->status.start_warning);
	task->is_reported = false;
}

static void on_started(uv_poll_t *poll, int status, int events)
{
	struct local_task *task = poll->data;
	watch_stop(&task->start_watch);
	notice_start(task);
}

static void on_shim_gone(uv_poll_t *poll, int status, int events)
{
	struct local_task *task = poll->data;
	waitpid(task->shim.shim.pid, NULL, WNOHANG); /* an adopted shim is not our child, and that is fine */
	watch_stop(&task->shim_watch);
	watch_stop(&task->start_watch);
	conclude(task, TASK_FAILED, "its shim died, or could not write to the agent's data directory");
}

static void supervise(struct local_task *task, uv_loop_t *loop, int pidfd)
{
	task->shim_watch = watch_start(loop, pidfd, on_shim_gone, task);
	task->phase = PHASE_SUPERVISED;
	if (task->stop_wanted)
		local_task_stop(task);
}

static int open_pidfd(pid_t pid)
{
	int pidfd = pidfd_open(pid, 0);
	/* Exiting is safe: the tasks run on, and a restarted agent adopts them. */
	if (pidfd < 0 && errno != ESRCH)
		log_fatal("cannot watch a task's shim (this needs Linux 5.3, and a descriptor a task): %s",
			  strerror(errno));
	return pidfd;
}

void local_task_watch(struct local_task *task, uv_loop_t *loop, pid_t shim, int started_fd)
{
	schema_free(&task_launch_schema, TAKE(task->launch));
	struct process started = { { shim } };
	process_read(shim, &started);
	task->shim.shim = started.id;
	task->start_watch = watch_start(loop, started_fd, on_started, task);
	supervise(task, loop, open_pidfd(shim));
}

static void find_shim(struct local_task *task, uv_loop_t *loop)
{
	if (!shim_holds_lock(task)) {
		conclude(task, TASK_FAILED, "its shim died while the agent was away");
		return;
	}
	notice_start(task);
	AUTO_CLOSE int pidfd = task->shim.phase == SHIM_RUNNING ? open_pidfd(task->shim.shim.pid) : -1;
	/* Check the start time after opening the pidfd, which proves that the pidfd refers to that very process. */
	if (pidfd >= 0 && process_is_alive(task->shim.shim)) {
		task->needs_cpuset_update = true;
		supervise(task, loop, TAKE_FD(pidfd));
	}
}

bool local_task_adopt(struct local_task *task, const struct driver *const drivers[DRIVER_KINDS], uv_loop_t *loop,
		      const char *boot_id)
{
	task->is_recorded = true;
	task->image = file_read_trimmed_in(task->directory, IMAGE_FILE);
	task->driver = drivers[task->image ? DRIVER_CONTAINER : DRIVER_PROCESS];
	task->unhealthy = file_read_trimmed_in(task->directory, UNHEALTHY_FILE);
	task->stop_wanted = task->unhealthy != NULL;
	if (task->unhealthy)
		local_task_set_fault(task, REASON_UNHEALTHY, task->unhealthy);
	if (!text_equal(boot_id, task->record.boot_id)) {
		conclude(task, TASK_ORPHANED, "lost when its node restarted");
		task->shim.task.pid = 0; /* whatever has that pid and start time now is not the task */
		return true;
	}
	bool has_shim = shim_holds_lock(task);
	read_shim_status(task);
	if (!has_shim && task->shim.phase == 0) {
		cgroup_destroy(&task->record.cgroups);
		/* The image's digest is saved only at the launch, so a task that never got there may be of any kind. */
		for (size_t kind = 0; kind < DRIVER_KINDS; kind++)
			drivers[kind]->clear(task->data_dir, task->record.id);
		return false;
	}
	task->phase = PHASE_FINDING;
	find_shim(task, loop);
	return true;
}

void local_task_stop(struct local_task *task)
{
	task->stop_wanted = true;
	if (task->phase == PHASE_QUEUED)
		local_task_end(task, TASK_SHUTDOWN, NULL);
	if (task->phase == PHASE_SUPERVISED)
		pidfd_send_signal(task->shim_watch->fd, SIGTERM, NULL, 0);
}

void local_task_set_fault(struct local_task *task, enum task_reason fault, const char *message)
{
	task->status.fault = (int)fault;
	text_replace(&task->status.message, message);
	task->is_reported = false;
}

bool local_task_is_up(const struct local_task *task)
{
	return task->phase == PHASE_SUPERVISED && task->status.state >= TASK_STARTING;
}

/* Returns whether the cgroup of an exclusive task's execs is gone. */
static bool clear_exclusive_cgroups(const struct local_task *task)
{
	AUTO(string_array_clear) string_array of_execs = { 0 };
	cgroup_paths_of_execs(&task->record.cgroups, &of_execs);
	if (of_execs.count == 0)
		return true;
	/* The task's cgroup is destroyed next. Its CPUs must be back with the host by then. */
	partition_undo(task->record.cgroups.items[0]);
	return cgroup_destroy(&(string_array){ of_execs.items, 1 });
}

static bool clear_leftovers(const struct local_task *task)
{
	if (task->record.is_realtime)
		realtime_budget_release(&task->record.cgroups);
	bool shim_was_lost = task->shim.phase == SHIM_STARTING || task->shim.phase == SHIM_RUNNING;
	AUTO_FREE char *mark = xasprintf(TASK_ID_VARIABLE "=%s", id_text(task->record.id).text);
	return clear_exclusive_cgroups(task) && cgroup_destroy(&task->record.cgroups) && task->exec_shims.count == 0 &&
	       (!shim_was_lost || tree_kill(task->shim.task, mark)) &&
	       task->driver->clear(task->data_dir, task->record.id);
}

bool local_task_poll(struct local_task *task, uv_loop_t *loop)
{
	if (task->phase == PHASE_FINDING)
		find_shim(task, loop);
	/* The end is reported only now, because it frees the task's ports and CPUs for another. */
	if (task->phase == PHASE_CLEARING && !task->one_off && clear_leftovers(task)) {
		task->ending.health = TAKE(task->status.health);
		schema_clear(&task_status_schema, &task->status);
		task->status = task->ending;
		task->ending = (struct task_status){ 0 };
		task->is_reported = false;
		task->phase = PHASE_ENDED;
		if (task->status.state == TASK_FAILED || task->status.state == TASK_REJECTED)
			log_warning("task %s of %s ended: %s", id_text(task->record.id).text, task->record.service,
				    task->status.message);
	}
	return task->phase == PHASE_FINDING || (task->phase == PHASE_CLEARING && !task->one_off);
}

static void add_exec_processes(const struct local_task *task, const process_array *all, id_array *pids)
{
	/* With cgroups, an exec's processes are members of one, except the OCI runtime, which must stay outside. */
	AUTO(string_array_clear) string_array of_execs = { 0 };
	if (task->record.held.cpus)
		cgroup_paths_of_execs(&task->record.cgroups, &of_execs);
	cgroup_members(&of_execs, pids);
	for (size_t i = 0; task->record.cgroups.count == 0 && i < task->exec_shims.count; i++) {
		AUTO_ARRAY process_array descendants =
			tree_processes(all, (pid_t)task->exec_shims.items[i], &(id_array){ 0 });
		ARRAY_EACH(descendant, &descendants)
			ARRAY_PUSH(pids, (uint64_t)descendant->id.pid);
	}
}

id_array local_task_exec_processes(const struct local_task *task, process_array *all)
{
	id_array pids = { 0 };
	if (all->count == 0)
		*all = processes_now();
	if (task->record.held.cpus)
		add_exec_processes(task, all, &pids);
	id_array_make_set(&pids);
	return pids;
}

process_array local_task_processes(const struct local_task *task, process_array *all)
{
	if (all->count == 0)
		*all = processes_now();
	AUTO_ARRAY id_array members = { 0 };
	cgroup_members(&task->record.cgroups, &members);
	add_exec_processes(task, all, &members);
	return tree_processes(all, task->shim.shim.pid, &members);
}

thread_array local_task_threads(const struct local_task *task, process_array *all)
{
	AUTO_ARRAY process_array processes = local_task_processes(task, all);
	thread_array threads = { 0 };
	ARRAY_EACH(process, &processes)
		process_threads(process, &threads);
	return threads;
}
