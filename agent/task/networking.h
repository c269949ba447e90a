/* Attaches tasks to their networks when they start, and drains and detaches them when they stop. */
#pragma once

#include "agent/launch/launch.h"
#include "agent/net/attach.h"
#include "agent/task/runner.h"

/* Detaches the tasks that an earlier run attached, but of which the agent has no record. */
void networking_open(struct runner *runner);
/*
 * Attaches the task, and fills in `launch->network` with pointers into `sandbox`. Returns -EINPROGRESS while its rules
 * are being written.
 */
int networking_attach(struct runner *runner, struct launch *launch, struct sandbox *sandbox, struct error *err);
/* The step function of a task's networks. It stops a task that has drained, and detaches one that has ended. */
uint64_t networking_step(struct runner *runner, struct local_task *task);
/* The step function of the node's networks. Call it after the tasks' steps. */
uint64_t networking_step_node(struct runner *runner);
