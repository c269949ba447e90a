/* The rules, prepared for one batch, and the choice among the nodes that pass them. */
#pragma once

#include "manager/scheduler/equivalence.h"
#include "store/apply/plan.h"

struct prepared {
	const struct rule *rule;
	void *self;
};

struct placer {
	struct batch batch;
	ARRAY(struct prepared) rules;
	bool has_classes;
	bool may_scan;                     /* for the first choice, if no rule ranks nodes */
	struct equivalence_class *classes; /* of the nodes that pass the rules that read one node alone */
	/* Kept between choices only to spare the allocations. */
	trait_array traits;
	ranked_array finalists;
	candidate_array scored;
	ARRAY(int64_t) scores;
	size_t checks; /* to nodes: a measure of the work done */
};

void placer_open(struct placer *placer, struct round *round, const struct profile *profile);
void placer_close(struct placer *placer);

/* The first rule that refuses the node, or NULL. */
const struct prepared *placer_refusal(struct placer *placer, const struct candidate_node *candidate);
/* The best node, or NULL. */
struct candidate_node *placer_choose(struct placer *placer);
/* Every node that passes, with its score. */
void placer_score_all(struct placer *placer, ranked_array *ret);
int placer_compare(const struct placer *placer, const struct ranked *a, const struct ranked *b);
/* Without the last two steps, which only break ties. */
int placer_compare_evenness(const struct placer *placer, const struct ranked *a, const struct ranked *b);

/* These change the round, and tell the rules. */
void placer_book(struct placer *placer, struct candidate_node *candidate, const struct task *task,
		 const struct profile *profile, int delta);
/* Picks the task's holdings on a node that passes, and books it. */
struct binding placer_bind(struct placer *placer, struct candidate_node *candidate, const struct task *task);
/* The same, as room held for a task that cannot start yet. */
void placer_promise(struct placer *placer, struct candidate_node *candidate, const struct task *task);
