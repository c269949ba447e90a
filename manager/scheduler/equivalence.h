/*
 * The nodes that fit a batch, sorted into kins: nodes that the rules across nodes cannot tell apart. Only the best of
 * each kin can be the best of all, so a choice costs as much as there are kins, and is still the one that a look at
 * every node gives.
 */
#pragma once

#include "manager/scheduler/rule.h"

/* A node with the figures that it is ranked by. */
struct ranked {
	struct candidate_node *candidate;
	uint32_t failures;
	uint32_t service_tasks;
	uint32_t tasks;
	int64_t score;
	uint32_t drawback;
};
typedef ARRAY(struct ranked) ranked_array;

struct equivalence_class {
	ranked_array members; /* a heap with the best on top; never empty */
	UT_hash_handle hh;
	int64_t traits[];
};

void classes_add(struct equivalence_class **classes, const trait_array *traits, struct ranked ranked);
/* Frees the kin with its last member. */
void classes_remove_best(struct equivalence_class **classes, struct equivalence_class *each);
void classes_clear(struct equivalence_class **classes);

/* The steps of the order that come before the scores, and those that come last. Negative if `a` is the better. */
int ranked_compare_penalties(const struct ranked *a, const struct ranked *b);
int ranked_compare_load(const struct ranked *a, const struct ranked *b);
