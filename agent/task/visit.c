#include "agent/task/visit.h"

#include <fcntl.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/container/runtime.h"
#include "agent/task/pool.h"
#include "agent/task/setting.h"
#include "agent/task/shims.h"
#include "agent/task/tenancy.h"
#include "proto/base/text.h"

static void order_join(struct buffer *orders, const struct local_task *task, const char *kind)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/ns/%s", task->shim.shim.pid, kind);
	order_text(orders, ORDER_JOIN, path);
}

static int write_orders(struct buffer *orders, const struct runner *runner, const struct local_task *task,
			const struct visit_plan *plan, int *ret_extra_fd, struct error *err)
{
	SCOPED(task_setting, setting);
	if (setting_load(task->directory, &setting, err) < 0)
		return -EIO;
	AUTO(place_clear) struct place place;
	place_find(runner, task, &place);
	order_text(orders, ORDER_VISIT, "");
	buffer_add(orders, setting.orders.data, setting.orders.size);
	if (plan->terminal)
		order_text(orders, ORDER_TERMINAL, "");
	if (setting.process) {
		order_affinity(orders, place.cpus_text);
		*ret_extra_fd =
			runtime_order_exec(orders, &setting, task->record.id, plan->command, plan->terminal, err);
		return MIN(*ret_extra_fd, 0);
	}
	if (plan->terminal) {
		AUTO_FREE char *variable = xasprintf("TERM=%s", plan->terminal);
		order_text(orders, ORDER_ENVIRONMENT, variable);
	}
	if (setting.has_own_hostname)
		order_join(orders, task, "uts");
	if (setting.has_own_mounts)
		order_join(orders, task, "mnt");
	order_isolation(orders, runner->cgroups, &task->record.cgroups, &place.confinement,
			cpuset_count(place.mems) < runner->description->numa.count);
	ARRAY_EACH(argument, plan->command)
		order_text(orders, ORDER_ARGUMENT, *argument);
	return 0;
}

static void on_shim_gone(uv_poll_t *poll, int status, int events)
{
	struct visit *visit = poll->data;
	int ending = 0;
	waitpid(visit->shim, &ending, 0);
	visit->exit_code = WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending);
	watch_stop(&visit->shim_watch);
	visit_kill(visit);
	id_array *visitors = &TAKE(visit->task)->visitors;
	ARRAY_EACH(pid, visitors)
		if (*pid == (uint64_t)visit->shim)
			ARRAY_REMOVE(visitors, pid);
	if (visit->is_released)
		free(visit);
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

int visit_start(struct runner *runner, struct local_task *task, const struct visit_plan *plan, struct visit **ret,
		struct error *err)
{
	if (!local_task_is_up(task))
		return error_set(err, -EIO, "it is not running on its node");
	AUTO_BUFFER struct buffer orders = { 0 };
	AUTO_CLOSE int extra_fd = -1;
	int ends[2];
	if (write_orders(&orders, runner, task, plan, &extra_fd, err) < 0)
		return -EIO;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_errno(err, "cannot prepare its shim");
	AUTO_CLOSE int shim_end = ends[0];
	AUTO_CLOSE int lifeline = ends[1];
	struct spawning spawning = {
		{ .program = runner->shim_program,
		  .service = task->record.service,
		  .task = task->record.id,
		  .orders = &orders,
		  .fds = { plan->fds[0], plan->fds[1],
			   plan->fds[2], [SHIM_FD_LIFELINE] = shim_end, [SHIM_FD_DOCUMENTS] = MAX(extra_fd, 0) } },
		.err = err
	};
	if (tenancy_start(runner, task, spawn_now, &spawning, err) < 0 || spawning.code < 0)
		return -EIO;
	int pidfd = pidfd_open(spawning.shim, 0);
	struct visit *visit = NEW(struct visit);
	*visit = (struct visit){
		.task = task, .exit_code = NO_EXIT_CODE, .shim = spawning.shim, .lifeline = TAKE_FD(lifeline)
	};
	visit->shim_watch = watch_start(runner->loop, pidfd, on_shim_gone, visit);
	ARRAY_PUSH(&task->visitors, (uint64_t)visit->shim);
	*ret = visit;
	return 0;
}

bool visit_has_ended(const struct visit *visit)
{
	return !visit->task;
}

void visit_kill(struct visit *visit)
{
	if (visit->lifeline >= 0)
		close(TAKE_FD(visit->lifeline));
}

void visit_release(struct visit **visit)
{
	struct visit *released = TAKE(*visit);
	if (!released)
		return;
	visit_kill(released);
	released->is_released = true;
	if (visit_has_ended(released))
		free(released);
}
