#include "agent/task/one_off.h"

#include <unistd.h>

#include "agent/base/step.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"

void one_off_begin(struct local_task *task)
{
	task->one_off = NEW(struct one_off);
	task->one_off->attach_by_ms = clock_monotonic_ms() + EXEC_LEASE_MS;
}

void one_off_attach(struct local_task *task, const struct exec_request *request, const int fds[3])
{
	struct one_off *one_off = task->one_off;
	one_off->request = NEW(struct exec_request);
	schema_copy(&exec_request_schema, one_off->request, request);
	one_off->streams = (struct task_streams){ .fds = { fds[0], fds[1], fds[2] },
						  .terminal = one_off->request->terminal,
						  .rows = request->rows,
						  .columns = request->columns };
}

void one_off_edit_spec(struct local_task *task)
{
	const struct exec_request *request = task->one_off->request;
	struct service_spec *spec = &task->launch->spec;
	if (request->command.count > 0)
		string_array_clear(&spec->command);
	ARRAY_EACH(word, &request->command)
		ARRAY_PUSH(&spec->command, xstrdup(*word));
	if (request->overrides.user)
		text_replace(&spec->user, request->overrides.user);
	if (request->overrides.directory)
		text_replace(&spec->working_dir, request->overrides.directory);
	labels_set_all(&spec->environment, &request->overrides.environment);
	if (spec->container)
		spec->container->tty = request->terminal != NULL;
}

void one_off_close_streams(struct one_off *one_off)
{
	for (size_t i = 0; i < COUNT_OF(one_off->streams.fds); i++) {
		if (one_off->streams.fds[i] > 0)
			close(one_off->streams.fds[i]);
		one_off->streams.fds[i] = 0;
	}
}

void one_off_release(struct local_task *task)
{
	AUTO_FREE struct one_off *one_off = TAKE(task->one_off);
	one_off_close_streams(one_off);
	schema_free(&exec_request_schema, one_off->request);
	local_task_stop(task);
}

uint64_t one_off_step(struct local_task *task)
{
	if (!task->one_off || task->one_off->request)
		return STEP_NEVER;
	uint64_t now_ms = clock_monotonic_ms();
	if (now_ms < task->one_off->attach_by_ms && !task->stop_wanted)
		return task->one_off->attach_by_ms - now_ms;
	one_off_release(task);
	return 0;
}
