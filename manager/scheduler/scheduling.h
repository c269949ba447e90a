/* What the batches and gangs of one round share: its plan, its budgets and the room that it holds. */
#pragma once

#include "manager/scheduler/fair_share.h"
#include "manager/scheduler/sweep.h"

enum { NOTES_A_ROUND = 2048 };

/* The progress of one round. */
struct scheduling {
	struct round round;
	struct plan *plan;
	struct sweep *sweep;
	struct fair_share fair;
	size_t checks;          /* not counting those of retries, which have the sweep's budget */
	struct buffer holdings; /* the bindings' holdings, packed only to measure their size */
	uint64_t wake_ms;
	/* The sweep's hold takes effect only once the round has come to lower priorities. */
	enum { HOLD_IS_OPEN, HOLD_IS_FOUND, HOLD_IS_IN_FORCE } hold_stage;
	const char *gang_with_room;         /* the name of the one gang that room is held for, or NULL */
	const struct service_info *nominee; /* one of that gang's services, if its members are nominated */
	id_array decided_gangs;             /* each by its oldest service */
};

/*
 * Whether the round has used up one of its budgets, which keep it from holding up Raft. The next round goes on from the
 * state that this one leaves.
 */
bool scheduling_is_full(const struct scheduling *all);
/*
 * Adds a note to the plan, and takes ownership of it. Notes that only carry a message have a budget of their own, so
 * that waiting tasks never crowd out those that could run.
 */
void scheduling_add_note(struct scheduling *all, struct task_note note, bool only_informs);
/* Whether room may be held for the service, as nothing is held yet. */
bool scheduling_may_hold(const struct scheduling *all, const struct service_info *service);
/* Adds the hold to a waiting message, if it is for that service or may be in its way. Takes over the message. */
char *scheduling_mention_hold(const struct scheduling *all, const struct service_info *service, char *message);
