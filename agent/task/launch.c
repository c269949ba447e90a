#include "agent/task/launch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "agent/task/shims.h"
#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

static void start_clear(struct start *start)
{
	buffer_clear(&start->orders);
	schema_clear(&task_setting_schema, &start->setting);
	free(start->stop_signal);
	close_pointed_to(&start->documents_fd);
}

static int prepare(const struct launch *launch, struct start *start, struct error *err)
{
	const struct service_spec *spec = &launch->task->spec;
	int stop_signal;
	if ((spec->container ? container_prepare : process_prepare)(launch, start, err) < 0 ||
	    signal_parse(text_or(spec->stop_signal, text_or(start->stop_signal, "TERM")), &stop_signal, err) < 0)
		return -EINVAL;
	order_number(&start->orders, ORDER_STOP_SIGNAL, (uint64_t)stop_signal);
	order_number(&start->orders, ORDER_GRACE_MS, spec->stop_grace_ms);
	return setting_save(launch->directory, &start->setting, err);
}

int launch_task(const struct launch *launch, pid_t *ret_shim, int *ret_started, struct error *err)
{
	AUTO(start_clear) struct start start = { .documents_fd = -1 };
	const struct confinement *confinement = launch->confinement;
	if (text_is_empty(confinement->cpus))
		return error_set(err, -EINVAL, "this node has no shared CPU left");
	if (launch->cgroup_paths->count == 0 &&
	    (confinement->limits.memory_bytes > 0 || (confinement->limits.nano_cpus > 0 && !confinement->is_exclusive)))
		return error_set(err, -EPERM, "cannot keep its limits without cgroups");
	int r = directory_make(launch->directory, err);
	if (r == 0)
		r = prepare(launch, &start, err);
	if (r == 0)
		r = cgroup_make(launch->cgroups, launch->cgroup_paths, err);
	if (r == 0)
		r = confine(launch->cgroup_paths, confinement, NULL, err);
	if (r < 0)
		return r;

	/* We take the lock and the shim inherits it, so there is no moment at which a shim lives unseen. */
	AUTO_CLOSE int directory = open(launch->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int ends[2];
	if (directory < 0 || flock(directory, LOCK_EX | LOCK_NB) < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return error_errno(err, "cannot prepare its shim");
	AUTO_CLOSE int started = ends[0];
	AUTO_CLOSE int shim_end = ends[1];
	struct shim_call call = { .program = launch->shim_program,
				  .service = launch->task->service,
				  .task = launch->id,
				  .orders = &start.orders,
				  .fds = { [SHIM_FD_DIRECTORY] = directory,
					   [SHIM_FD_STARTED] = shim_end,
					   [SHIM_FD_DOCUMENTS] = MAX(start.documents_fd, 0) } };
	r = shim_spawn(&call, ret_shim, err);
	if (r == 0)
		*ret_started = TAKE_FD(started);
	return r;
}
