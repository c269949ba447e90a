/*
 * Sorts the nodes that fit a batch into equivalence classes: sets of nodes that the rules cannot tell apart, such as
 * those of one zone. Only the best node of a class can be the best of all. So a choice compares one node from each
 * class, and still gives the same answer as a comparison of every node.
 */
#pragma once

#include "manager/scheduler/fullness.h"
#include "manager/scheduler/rule.h"

/* A node with the figures that it is ranked by. */
struct ranked {
	struct candidate_node *candidate;
	uint32_t failures;
	uint32_t service_tasks;
	uint32_t tasks;
	uint32_t drawback;
	int64_t score;
	uint64_t fullness; /* from fullness_rank(); zero unless the task packs */
};
typedef ARRAY(struct ranked) ranked_array;

struct equivalence_class {
	ranked_array members; /* a heap with the best on top; never empty */
	UT_hash_handle hh;
	int64_t traits[];
};

/* Adds a node to the class with those traits, which is made if it is new. */
void classes_add(struct equivalence_class **classes, const trait_array *traits, struct ranked ranked);
/* Removes the best node of a class, and frees the class if that was its last. */
void classes_remove_best(struct equivalence_class **classes, struct equivalence_class *group);
void classes_clear(struct equivalence_class **classes);

/*
 * The steps of the node order that come before the scores, and those that come after them. Both return a negative
 * number if `a` is the better.
 */
int ranked_compare_penalties(const struct ranked *a, const struct ranked *b);
int ranked_compare_load(const struct ranked *a, const struct ranked *b);
/* Whether `a` is the better by those two steps, or `best` has no node. */
bool ranked_beats(const struct ranked *a, const struct ranked *best);
