/* A placement rule is one file in rules/, and one row in the table of scheduler.c. */
#pragma once

#include "manager/scheduler/round.h"

#define TOP_SCORE 100

struct rule {
	/* Returns the rule's working state, or NULL if it has no bearing on the batch, which then pays nothing for it.
	 */
	void *(*prepare)(struct batch *batch);
	bool (*filter)(const void *self, const struct site *site);
	/* Says why, with figures, to follow "3 nodes: ". `refused` is not empty. */
	void (*explain)(const void *self, const site_array *refused, struct buffer *out);

	/* The rest may be NULL. */
	/* Adds a weighted score for each of `feasible`. */
	void (*score)(const void *self, const site_array *feasible, int64_t *scores);
	/* A task of the batch was added (+1) or removed (-1). A rule that reads only `site->usage` needs no note. */
	void (*note)(void *self, const struct site *site, int delta);
	void (*release)(void *self);
};

extern const struct rule readiness_rule, availability_rule, constraints_rule, enforcement_rule, memory_rule,
	shared_cpus_rule, exclusive_cpus_rule, host_ports_rule, max_replicas_rule, avoid_rule, near_rule, spread_rule;
