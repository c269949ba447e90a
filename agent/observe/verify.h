/* Reading a task back from the kernel. It changes nothing. */
#pragma once

#include "agent/task/runner.h"
#include "proto/messages/verification.h"

int task_verify(const struct runner *runner, uint64_t id, struct verification *ret, struct error *err);
