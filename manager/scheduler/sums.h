/*
 * A rule's sum for each domain. There may be a domain for every node, while a small service has tasks in few, so the
 * cost of a batch's sums follows only the domains that it adds to.
 */
#pragma once

#include "manager/scheduler/round.h"

struct domain_sum {
	int64_t value;
	bool is_touched;
};

struct sums {
	const int *domain_of; /* for each candidate */
	struct sum_table table;
	candidate_array touched; /* one node from each domain that has been added to */
};

/* All begin at zero. */
struct sums sums_open(struct round *round, const int *domain_of, size_t domain_count);
/* Hands the table back to the round, for the next batch. */
void sums_close(struct round *round, struct sums *sums);
/* The node must be in a domain. */
void sums_add(struct sums *sums, const struct candidate_node *candidate, int64_t amount);

/* Returns the sum of the node's domain, or 0 if it is in none. */
static inline int64_t sums_at(const struct sums *sums, const struct candidate_node *candidate)
{
	int domain = sums->domain_of[candidate->index];
	return domain == NO_DOMAIN ? 0 : sums->table.items[domain].value;
}
