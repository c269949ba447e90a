/* The placer prepares the rules for one batch, and chooses among the nodes that pass them. */
#pragma once

#include "manager/scheduler/equivalence.h"
#include "store/apply/plan.h"

/* Picking a task's holdings costs about as much as this many checks of a node against the rules. */
enum { CHECKS_A_BINDING = 16 };

struct prepared {
	const struct rule *rule;
	void *self;
};

struct placer {
	struct batch batch;
	ARRAY(struct prepared) rules;
	hwloc_const_bitmap_t only_nodes; /* the candidates that placer_choose() considers; NULL for all */
	struct placer *sibling; /* the next in a ring of placers that are told of each other's bookings; or NULL */
	bool tells_tasks_apart; /* some rule has `begin_task` */
	bool has_scores;        /* some rule has `score` */
	bool has_classes;
	bool packs;
	struct service_spec packing_spec;  /* then the batch's: a borrowed copy that says `pack`, for the allocator */
	bool ranks_by_load;                /* no rule scores or compares nodes */
	bool may_scan;                     /* the next choice is the first, and may use a plain scan */
	struct equivalence_class *classes; /* of the nodes that pass every rule that reads one node alone */
	size_t shortlist_checks;           /* the part of `checks` that went into shortlists */
	/* Scratch space, kept between choices to save allocating it again. */
	trait_array traits;
	ranked_array finalists;
	candidate_array scored;
	ARRAY(int64_t) scores; /* this and `scored` only grow */
	size_t checks;         /* of nodes against the rules: a measure of the work done */
};

void placer_open(struct placer *placer, struct round *round, const struct profile *profile);
void placer_close(struct placer *placer);
/* Says which task the next questions are about. Returns whether their answers may differ from those for the last. */
bool placer_begin_task(struct placer *placer, const struct task_info *task);

/* Returns the first rule that refuses the node, or NULL. */
const struct prepared *placer_refusal(struct placer *placer, const struct candidate_node *candidate);
/* Applies either the filters that depend on other nodes' tasks, or those that read this node alone. */
bool placer_passes(const struct placer *placer, const struct candidate_node *candidate, bool across_nodes);
/* Returns the best rank that the node could have. It asks no rule, and the node need not pass. */
struct ranked placer_rank_at_best(const struct placer *placer, struct candidate_node *candidate);
/* Completes that for a node that passes, but for its score. */
void placer_add_penalties(const struct placer *placer, struct ranked *ranked);
/* Does both. */
struct ranked placer_rank(const struct placer *placer, struct candidate_node *candidate);
/* Returns the best node that passes, or NULL. */
struct candidate_node *placer_choose(struct placer *placer);
typedef bool node_test(void *data, const struct candidate_node *candidate);
/* The same among those that `accepts` too. Scores are still relative to all that pass. It ignores `only_nodes`. */
struct candidate_node *placer_choose_among(struct placer *placer, node_test *accepts, void *data);
/* Lists every node that passes, with its score. */
void placer_score_all(struct placer *placer, ranked_array *ret);
/* Whether a node passes, and no rule prefers `best` to it. How many tasks each has makes no difference. */
bool placer_is_as_good(struct placer *placer, struct candidate_node *candidate, struct candidate_node *best);
/* Returns a negative number if `a` is the better node. */
int placer_compare(const struct placer *placer, const struct ranked *a, const struct ranked *b);
/* The same without the last two steps, the number of all tasks and the order of joining, which only break ties. */
int placer_compare_evenness(const struct placer *placer, const struct ranked *a, const struct ranked *b);

/* Counts a task in (+1) or out (-1) on a node, and tells the rules. */
void placer_book(struct placer *placer, struct candidate_node *candidate, const struct task *task,
		 const struct profile *profile, int delta);
/* Picks a task's holdings on a node that passes, and books nothing. */
void placer_pick_holdings(const struct placer *placer, const struct candidate_node *candidate, struct holdings *ret);
/* Picks the task's CPUs, devices and other holdings on a node that passes, and counts the task in there. */
struct binding placer_bind(struct placer *placer, struct candidate_node *candidate, const struct task *task);
/* The same, but only holds the room, for a task that cannot start yet. */
void placer_promise(struct placer *placer, struct candidate_node *candidate, const struct task *task);
