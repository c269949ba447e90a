/*
 * Quotas as a round sees them: what each team holds in the state, and what the round has bound or promised since.
 *
 * A task that is counted out, as a victim is, frees quota only for tasks of its own service. So a successor can take
 * its predecessor's part, and no task ever evicts its way under a quota. One that is being moved frees it
 * for the whole team, since its successor counts as well, so that team may not evict it.
 */
#pragma once

#include "manager/scheduler/round.h"
#include "store/state/teams.h"

/* round_book() calls this in a cluster that has teams. A task that has no node yet is one that the round adds. */
void quota_book(struct round *round, const struct candidate_node *candidate, const struct task *task,
		const struct profile *profile, int delta);
/* Whether counting out this task of another service would leave `service` more of its quota. */
bool quota_is_freed_by(const struct service_info *service, const struct task_info *other);
void quota_clear(struct round *round);
/* Returns what the round has added to a team, or with NULL to the services that have none. */
const amount_array *quota_added(const struct round *round, const struct team_info *team);

/* A number of new tasks of one service. */
struct quota_ask {
	const struct profile *profile;
	uint32_t count;
};

/* The first bound that some tasks would pass. */
struct quota_excess {
	const struct team_info *team;
	const struct amount *bound; /* NULL if they fit */
	uint64_t held, asked;
};

/*
 * Tests whether tasks of one team fit its quota together. `node` is where they would run. With NULL they count with the
 * least that they would hold anywhere, and the rule `quota` still tests each on its node.
 */
struct quota_excess quota_test(const struct round *round, const struct quota_ask *asks, size_t count,
			       const struct node_info *node);
/*
 * Tests `needed` of the tasks against their team's quota, before any is booked. Of unlike tasks it counts only those
 * that no choice could leave out, and the rule `quota` does the rest.
 */
struct quota_excess quota_test_tasks(const struct round *round, const task_array *tasks, size_t needed);
/* Writes, for example, "needs 4 of gpu, and team a holds 14 of its 16". */
void quota_excess_write(const struct quota_excess *excess, struct buffer *out);
