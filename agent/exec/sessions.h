/* The node's side of `ctl task exec`. */
#pragma once

#include "agent/task/runner.h"
#include "proto/wire/rpc.h"

struct exec_sessions {
	struct runner *runner;
	struct exec_session *table;
};

/* Takes the call, and answers it now or from a later step. */
void exec_sessions_answer(struct exec_sessions *sessions, struct call *call);
/* Call it after every round of events. Returns as `runner_step` does. */
uint64_t exec_sessions_step(struct exec_sessions *sessions);
