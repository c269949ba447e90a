/* The node's side of `task exec` and `service run`. A session buffers a command's streams between the requests of
 * `ctl`. */
#pragma once

#include "agent/task/runner.h"
#include "proto/wire/rpc.h"

struct exec_sessions {
	struct runner *runner;
	struct exec_session *table;
};

/* Takes ownership of the call, and answers it now or in a later step. */
void exec_sessions_answer(struct exec_sessions *sessions, struct call *call);
/* The step function of all sessions. It moves their data, and closes those whose lease has run out. */
uint64_t exec_sessions_step(struct exec_sessions *sessions);
