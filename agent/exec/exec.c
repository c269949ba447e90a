#include "agent/exec/exec.h"

#include <fcntl.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/exec/copier.h"
#include "agent/launch/driver.h"
#include "agent/task/pool.h"
#include "agent/task/task_cookies.h"
#include "proto/base/text.h"

static int add_copier(struct buffer *args, const struct local_task *task, struct exec_launch launch,
		      const struct copy_request *request, int *ret_extra_fd, struct error *err)
{
	AUTO(string_array_clear) string_array command = { 0 };
	copier_command(request, &launch, &command);
	/* Pass the program as a descriptor, since the task's user may not be able to reach its directory. */
	*ret_extra_fd = open("/proc/self/exe", O_PATH | O_CLOEXEC);
	if (*ret_extra_fd < 0)
		return error_errno(err, "cannot prepare its shim");
	if (!launch.context->process) {
		launch.command = &command;
		buffer_add(args, launch.context->args.data, launch.context->args.size);
		return task->driver->exec_args(&launch, args, ret_extra_fd, err);
	}
	args_add_isolation(args, launch.isolation);
	ARRAY_EACH(word, &command)
		args_add(args, ARG_COMMAND, *word);
	return 0;
}

static int write_args(struct buffer *args, const struct runner *runner, const struct local_task *task,
		      const struct exec_command *wanted, int *ret_extra_fd, struct error *err)
{
	SCOPED(exec_context, context);
	if (exec_context_load(task->directory, &context, err) < 0)
		return -EIO;
	AUTO(task_cpuset_clear) struct task_cpuset cpuset;
	task_cpuset_find_for_execs(runner, task, &cpuset);
	const string_array *cgroups = &cpuset.exec_cgroups;
	if (cgroups->count > 0 && (cgroup_make_with_parent(cgroups->items[0], err) < 0 ||
				   confine(cgroups, &cpuset.confinement, NULL, err) < 0))
		return -EIO;
	args_add(args, ARG_EXEC, "");
	args_add_oom_score(args, &cpuset.isolation);
	if (wanted->terminal)
		args_add(args, ARG_TERMINAL, "");
	struct exec_launch launch = { .task = task->record.id,
				      .task_shim = task->shim.shim.pid,
				      .task_process = task->shim.task,
				      .overrides = &wanted->overrides,
				      .context = &context,
				      .command = wanted->command,
				      .terminal = wanted->terminal,
				      .isolation = &cpuset.isolation,
				      .directory = task->directory,
				      .task_cgroup = cgroups->count > 0 ? task->record.cgroups.items[0] : NULL };
	if (wanted->copy)
		return add_copier(args, task, launch, wanted->copy, ret_extra_fd, err);
	buffer_add(args, context.args.data, context.args.size);
	return task->driver->exec_args(&launch, args, ret_extra_fd, err);
}

static void on_shim_gone(uv_poll_t *poll, int status, int events)
{
	struct exec *exec = poll->data;
	int ending = 0;
	waitpid(exec->shim, &ending, 0);
	exec->exit_code = exit_code_of(ending);
	watch_stop(&exec->shim_watch);
	exec_kill(exec);
	id_array *exec_shims = &TAKE(exec->task)->exec_shims;
	ARRAY_EACH(pid, exec_shims)
		if (*pid == (uint64_t)exec->shim)
			ARRAY_REMOVE(exec_shims, pid);
	if (exec->is_released)
		free(exec);
}

struct spawning {
	struct shim_call call;
	pid_t shim;
	int code;
	struct error *err;
};

static void spawn_now(void *data)
{
	struct spawning *spawning = data;
	spawning->code = shim_spawn(&spawning->call, &spawning->shim, spawning->err);
}

int exec_start(struct runner *runner, struct local_task *task, const struct exec_command *wanted, struct exec **ret,
	       struct error *err)
{
	if (!local_task_is_up(task))
		return error_set(err, -EIO, "it is not running on its node");
	AUTO_BUFFER struct buffer args = { 0 };
	AUTO_CLOSE int extra_fd = -1;
	int ends[2];
	if (write_args(&args, runner, task, wanted, &extra_fd, err) < 0)
		return -EIO;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_errno(err, "cannot prepare its shim");
	AUTO_CLOSE int shim_end = ends[0];
	AUTO_CLOSE int lifeline = ends[1];
	struct spawning spawning = {
		{ .program = runner->shim_program,
		  .service = task->record.service,
		  .task = task->record.id,
		  .args = &args,
		  .fds = { wanted->fds[0], wanted->fds[1],
			   wanted->fds[2], [SHIM_FD_LIFELINE] = shim_end, [SHIM_FD_EXTRA] = MAX(extra_fd, 0) } },
		.err = err
	};
	if (task_cookies_run(runner, task, spawn_now, &spawning, err) < 0 || spawning.code < 0)
		return -EIO;
	int pidfd = pidfd_open(spawning.shim, 0);
	struct exec *exec = NEW(struct exec);
	*exec = (struct exec){
		.task = task, .exit_code = NO_EXIT_CODE, .shim = spawning.shim, .lifeline = TAKE_FD(lifeline)
	};
	exec->shim_watch = watch_start(runner->loop, pidfd, on_shim_gone, exec);
	ARRAY_PUSH(&task->exec_shims, (uint64_t)exec->shim);
	*ret = exec;
	return 0;
}

bool exec_has_ended(const struct exec *exec)
{
	return !exec->task;
}

void exec_kill(struct exec *exec)
{
	if (exec->lifeline >= 0)
		close(TAKE_FD(exec->lifeline));
}

void exec_release(struct exec **exec)
{
	struct exec *released = TAKE(*exec);
	if (!released)
		return;
	exec_kill(released);
	released->is_released = true;
	if (exec_has_ended(released))
		free(released);
}
