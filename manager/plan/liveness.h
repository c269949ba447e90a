/*
 * Decides which nodes have fallen silent. Only the leader keeps this, in memory. It is pure, and times are monotonic.
 */
#pragma once

#include "store/apply/plan.h"

struct liveness {
	struct heard *heard;
	uint64_t checked_ms;
	uint64_t throttled_until_ms;
	uint64_t quiet_after_ms; /* half the timeout, as of the last check */
	size_t returns;          /* how many quiet nodes were heard again since that check */
	uint64_t wave_until_ms;
};

/* Forgets everything, so that every node has a whole timeout in which to report. */
void liveness_reset(struct liveness *liveness);
void liveness_heard(struct liveness *liveness, uint64_t node, uint64_t now_ms);
/* Adds the nodes that have been silent for too long to the plan. */
void liveness_check(struct liveness *liveness, const struct state *state, uint64_t now_ms, struct plan *plan);
