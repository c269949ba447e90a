#include "manager/api/waiting.h"

#include "manager/peers/contact.h"

/* A check may walk a million tasks. One that was slow is followed by a pause, so that it cannot take over the loop. */
enum { CHEAP_CHECK_NS = 1000000, PAUSE_FACTOR = 10, LONGEST_PAUSE_NS = 2000000000 };

struct waiting *waiting_add(struct manager *manager, struct call *call,
			    bool (*check)(struct manager *, struct waiting *), const struct outcome *outcome)
{
	struct waiting *waiting = NEW(struct waiting);
	*waiting = (struct waiting){ call, manager_now(manager), check };
	if (outcome)
		schema_copy(&outcome_schema, &waiting->outcome, outcome);
	DL_APPEND(manager->waiting, waiting);
	return waiting;
}

static bool is_over(struct manager *manager, struct waiting *waiting, bool is_tick)
{
	uint64_t leaderless_ms = MIN(contact_leaderless_ms(manager), manager_now(manager) - waiting->since_ms);
	if (call_is_gone(waiting->call) || leaderless_ms > LEADER_SEARCH_MS) {
		call_fail(waiting->call, -EAGAIN,
			  "no quorum: the change is committed, but the cluster lost its leader before it took effect");
		return true;
	}
	if (waiting->looks_over && waiting->looks_over(manager, waiting)) {
		waiting->looks_over = NULL;
		waiting->paused_until_ns = 0;
	}
	uint64_t begun_ns = uv_hrtime();
	bool is_unchanged = waiting->checked_index == manager->state->index;
	/* A wait that is only settling, on an unchanged state, just reads the clock. So it needs no pause. */
	bool is_paused = begun_ns < waiting->paused_until_ns && !(is_unchanged && waiting->done_ms != 0);
	if ((is_unchanged && !is_tick) || is_paused)
		return false;
	bool over = waiting->check(manager, waiting);
	uint64_t ended_ns = uv_hrtime(), cost_ns = ended_ns - begun_ns;
	if (cost_ns > CHEAP_CHECK_NS)
		waiting->paused_until_ns = ended_ns + MIN(PAUSE_FACTOR * cost_ns, LONGEST_PAUSE_NS);
	waiting->checked_index = manager->state->index;
	return over;
}

void waiting_step(struct manager *manager, bool is_tick)
{
	struct waiting *waiting, *next;
	DL_FOREACH_SAFE(manager->waiting, waiting, next) {
		if (!is_over(manager, waiting, is_tick))
			continue;
		DL_DELETE(manager->waiting, waiting);
		schema_clear(&outcome_schema, &waiting->outcome);
		string_array_clear(&waiting->last_sent);
		watch_memory_clear(&waiting->watch);
		free(waiting);
	}
}
