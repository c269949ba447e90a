/* The node's side of `ctl task verify`: compares what the kernel says of a task with what it was assigned. */
#pragma once

#include "agent/task/runner.h"
#include "proto/messages/verification.h"

int task_verify(const struct runner *runner, uint64_t id, struct verification *ret, struct error *err);
