/* Holds calls that wait for a condition, such as a service that has yet to converge. */
#pragma once

#include "manager/server.h"
#include "manager/views/watched.h"

struct waiting {
	struct call *call;
	uint64_t since_ms;
	/* Runs at once, after each change of state, and at each tick. It returns true once it has ended the call. */
	bool (*check)(struct manager *manager, struct waiting *waiting);
	/* May be NULL. A cheap guess that `check` would end the call. When it is first true, a pause is cut short. */
	bool (*looks_over)(const struct manager *manager, struct waiting *waiting);
	uint64_t checked_index;
	uint64_t paused_until_ns;
	/* The rest is for `check` to keep its own state in. */
	struct outcome outcome;
	string_array last_sent;
	size_t services_complete;
	int last_step;
	uint64_t keep_alive_ms, done_ms;
	struct watch_memory watch;
	struct waiting *prev, *next;
};

/* `outcome` is copied for `check`, and may be NULL. */
struct waiting *waiting_add(struct manager *manager, struct call *call,
			    bool (*check)(struct manager *, struct waiting *), const struct outcome *outcome);
/* Runs the checks that are due, and fails the calls that have been without a leader for too long. */
void waiting_step(struct manager *manager, bool is_tick);
