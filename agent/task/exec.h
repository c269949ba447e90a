/* The node's side of `ctl task exec`. */
#pragma once

#include "agent/task/runner.h"
#include "proto/wire/rpc.h"

/* Takes the call, and answers it now or from a later step. */
void exec_answer(struct runner *runner, struct call *call);
/* Call it after every round of events. Returns as `runner_step` does. */
uint64_t exec_step(struct runner *runner);
