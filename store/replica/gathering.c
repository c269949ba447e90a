/*
 * Holds the next entry back for the callers of the last one.
 *
 * Callers that each wait for an answer before they ask again fall into two groups, which take turns: one is in the
 * entry while the other is queued. Each change then waits for two commits. If the leader lets those that it has just
 * answered come back first, all share one commit, and the disks sync half as often.
 */
#include "store/replica/private.h"

/* Fewer callers are likely to be separate runs of `ctl`, which do not come back. */
enum { LEAST_CALLERS = 4 };
/* The most that an entry is delayed by callers that stay away. */
enum { GATHER_MS = 3 };

/* The others are the daemons' own, or barriers that many reads share. */
static bool has_caller(const struct command *command)
{
	return !op_find(command->op, CLUSTER_VERSION)->repeatable;
}

void gathering_note_proposed(struct replica *replica, const struct entry *entry)
{
	struct gathering *gathering = &replica->gathering;
	*gathering = (struct gathering){ 0 };
	/* One plan often leads to the next, which must not wait. */
	if (!replica->host.wake || entry->commands.items[0].op == OP_PLAN)
		return;
	ARRAY_EACH(command, &entry->commands) {
		gathering->awaited += has_caller(command);
		gathering->has_forwarded = gathering->has_forwarded || !submissions_find(replica, command->id);
	}
	if (gathering->awaited < LEAST_CALLERS)
		gathering->awaited = 0;
}

void gathering_note_queued(struct replica *replica, const struct command *command)
{
	if (!gathering_is_under_way(replica))
		return;
	/* A barrier may stand for any number of callers, since a context's change begins with one. */
	if (command->op == OP_BARRIER)
		replica->gathering.awaited = 0;
	else if (has_caller(command))
		replica->gathering.awaited--;
}

void gathering_begin(struct replica *replica)
{
	struct gathering *gathering = &replica->gathering;
	if (gathering->awaited == 0 || gathering->until_ms != 0)
		return;
	gathering->until_ms = replica_now_ms(replica) + GATHER_MS;
	replica->host.wake(replica->host.data, GATHER_MS);
}

bool gathering_is_under_way(const struct replica *replica)
{
	return replica->gathering.awaited > 0 && replica_now_ms(replica) < replica->gathering.until_ms;
}
