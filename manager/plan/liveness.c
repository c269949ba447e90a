#include "manager/plan/liveness.h"

#include "proto/base/log.h"
#include "proto/base/units.h"

enum { CHECK_EVERY_MS = 200, STALL_MS = 1500, MASS_SILENCE_FROM = 3, THROTTLE_MS = 1000, THROTTLE_PERCENT = 1 };

/* After a recovery, someone may have to give each agent the new address. Its tasks are not replaced meanwhile. */
enum { RECOVERY_GRACE_MS = 120000 };

/*
 * When a manager dies, thousands of agents queue for a handshake with the others. While that wave of reconnections
 * keeps moving, every node gets extra time.
 */
enum { WAVE_RETURNS = 10, WAVE_PAUSE_MS = 3000, WAVE_GRACE_MS = 60000 };

struct heard {
	uint64_t node;
	uint64_t at_ms;
	UT_hash_handle hh;
};

void liveness_reset(struct liveness *liveness)
{
	TABLE_FREE(liveness->heard);
	*liveness = (struct liveness){ 0 };
}

/* Returns the node's entry. A new entry counts as heard now, so silence is measured from the first check. */
static struct heard *heard_of(struct liveness *liveness, uint64_t node, uint64_t now_ms)
{
	struct heard *heard = TABLE_FIND_ID(liveness->heard, node);
	if (!heard) {
		heard = NEW(struct heard);
		*heard = (struct heard){ node, now_ms };
		TABLE_ADD_ID(liveness->heard, node, heard);
	}
	return heard;
}

void liveness_heard(struct liveness *liveness, uint64_t node, uint64_t now_ms)
{
	struct heard *heard = heard_of(liveness, node, now_ms);
	liveness->returns += liveness->quiet_after_ms > 0 && now_ms - heard->at_ms > liveness->quiet_after_ms;
	heard->at_ms = now_ms;
}

/* If this manager itself stalled, that time does not count as the nodes' silence. */
static void excuse_stall(struct liveness *liveness, uint64_t now_ms)
{
	uint64_t gap_ms = now_ms - liveness->checked_ms;
	if (gap_ms > STALL_MS)
		TABLE_EACH(heard, liveness->heard)
			heard->at_ms = MIN(heard->at_ms + gap_ms, now_ms);
}

static void forget_lost_nodes(struct liveness *liveness, const struct state *state)
{
	TABLE_EACH(heard, liveness->heard) {
		const struct node_info *node = state_node(state, heard->node);
		if (!node || node->node.state == NODE_DOWN) {
			TABLE_DELETE(liveness->heard, heard);
			free(heard);
		}
	}
}

void liveness_check(struct liveness *liveness, const struct state *state, uint64_t now_ms, struct plan *plan)
{
	if (now_ms < liveness->checked_ms + CHECK_EVERY_MS)
		return;
	excuse_stall(liveness, now_ms);
	liveness->checked_ms = now_ms;

	uint64_t timeout_ms = state->cluster.settings.node_timeout_ms;
	liveness->quiet_after_ms = timeout_ms / 2;
	if (liveness->returns >= WAVE_RETURNS)
		liveness->wave_until_ms = now_ms + WAVE_PAUSE_MS;
	liveness->returns = 0;
	uint64_t grace_ms = now_ms < liveness->wave_until_ms ? WAVE_GRACE_MS : 0;
	AUTO_ARRAY id_array overdue = { 0 };
	size_t entries_used = 0, ready = 0, quiet = 0;
	TABLE_EACH(node, state->nodes) {
		if (node->node.state != NODE_READY)
			continue;
		uint64_t silence_ms = now_ms - heard_of(liveness, node->node.id, now_ms)->at_ms;
		entries_used++;
		if (node->node.owes_report && silence_ms < RECOVERY_GRACE_MS)
			continue;
		ready++;
		quiet += silence_ms > liveness->quiet_after_ms;
		if (silence_ms >= timeout_ms + grace_ms)
			ARRAY_PUSH(&overdue, node->node.id);
	}
	if (HASH_COUNT(liveness->heard) > entries_used)
		forget_lost_nodes(liveness, state);
	if (overdue.count > 0 && quiet >= MASS_SILENCE_FROM && quiet > ready / 2) {
		if (now_ms < liveness->throttled_until_ms)
			return;
		plan->news = xasprintf(
			"%zu of %zu nodes fell silent together, so the fault may be ours; marking them down slowly",
			quiet, ready);
		log_warning("%s", plan->news);
		liveness->throttled_until_ms = now_ms + THROTTLE_MS;
		overdue.count = MIN(overdue.count, howmany(ready * THROTTLE_PERCENT, 100));
	}
	ARRAY_EACH(id, &overdue) {
		log_warning("node %s is down: silent for %s", state_node(state, *id)->node.name,
			    duration_text(timeout_ms).text);
		ARRAY_PUSH(&plan->down_nodes, *id);
	}
}
