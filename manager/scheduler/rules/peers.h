/* What `near` and `avoid` share: how many tasks of some kind each domain has. */
#pragma once

#include "manager/scheduler/rule.h"

struct peer_count {
	const char *service;
	const struct domains *domains;
	uint32_t *in_domain;
	uint32_t total;
	bool soft;
	bool counts_batch;  /* the batch's own tasks are among those counted */
	bool is_their_rule; /* the tasks counted avoid the batch, not the other way round */
};
typedef ARRAY(struct peer_count) peer_count_array;

/* Adds an empty count. */
struct peer_count *peer_counts_add(peer_count_array *counts, struct batch *batch, const char *service,
				   const struct peer_rule *rule);
void peer_count_change(struct peer_count *count, const struct site *site, int delta);
uint32_t peer_count_at(const struct peer_count *count, const struct site *site);

/* Rewards (+1) or penalises (-1) the soft counts. */
void peer_counts_score(const peer_count_array *counts, int sign, const site_array *feasible, int64_t *scores);
/* These fit `struct rule`, for a heap `peer_count_array`. */
void peer_counts_note(void *self, const struct site *site, int delta);
void peer_counts_release(void *self);
