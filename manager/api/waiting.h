/* Calls that wait for something to become true. */
#pragma once

#include "manager/server.h"

struct waiting {
	struct call *call;
	uint64_t since_ms;
	/* Run at once, after each change of state, and at each tick. Returns true once it has ended the call. */
	bool (*check)(struct manager *manager, struct waiting *waiting);
	uint64_t checked_index;
	uint64_t rests_until_ns;
	/* For `check` to use. */
	struct outcome outcome;
	string_array last_said;
	uint64_t said_ms, done_ms;
	struct waiting *prev, *next;
};

/* `outcome` is copied for `check`, and may be NULL. */
void waiting_add(struct manager *manager, struct call *call, bool (*check)(struct manager *, struct waiting *),
		 const struct outcome *outcome);
void waiting_step(struct manager *manager, bool is_tick);
