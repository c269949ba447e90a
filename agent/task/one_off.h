/*
 * The task of a `ctl service run`. It starts only once a session has attached to it, and is stopped when that ends. Its
 * end is not reported before then, since the managers would remove it, and cut `ctl` off from the rest of the output.
 */
#pragma once

#include "agent/task/lifecycle.h"

struct one_off {
	uint64_t attach_by_ms;
	struct exec_request *request; /* the one that attached; NULL until then */
	struct task_streams streams;
};

void one_off_begin(struct local_task *task);
/* Copies the request, and takes over the descriptors. */
void one_off_attach(struct local_task *task, const struct exec_request *request, const int fds[3]);
/* Puts what `ctl` asked for into the task's spec. Call it just before the launch, since the spec may be sent anew. */
void one_off_edit_spec(struct local_task *task);
/* Closes our copies of the task's streams. */
void one_off_close_streams(struct one_off *one_off);
/* Stops the task if it still runs, and lets it end. */
void one_off_release(struct local_task *task);
/* The step function of a task. It releases a one-off that nothing has attached to in time. */
uint64_t one_off_step(struct local_task *task);
