/* The rules, prepared for one batch, and the choice among the nodes that pass them. */
#pragma once

#include "manager/scheduler/rule.h"
#include "store/state/commands.h"

struct prepared {
	const struct rule *rule;
	void *self;
};

/* A node with the figures that it is ranked by. */
struct ranked {
	struct site *site;
	uint32_t failures;
	uint32_t service_tasks;
	uint32_t tasks;
	int64_t score;
	uint32_t drawback;
};
typedef ARRAY(struct ranked) ranked_array;

struct placer {
	struct batch batch;
	ARRAY(struct prepared) rules;
	bool is_plain; /* no rule looks across nodes or ranks them, so `fitting` is a heap with the best on top */
	bool knows_fitting;
	ranked_array fitting; /* the nodes that pass the rules that read one node alone */
	size_t visits;        /* to nodes: a measure of the work done */
};

void placer_open(struct placer *placer, struct round *round, const struct profile *profile);
void placer_close(struct placer *placer);

/* The first rule that refuses the node, or NULL. */
const struct prepared *placer_refusal(struct placer *placer, const struct site *site);
/* The best node, or NULL. */
struct site *placer_choose(struct placer *placer);
/* Every node that passes, with its score. */
void placer_score_all(struct placer *placer, ranked_array *ret);
int placer_compare(const struct placer *placer, const struct ranked *a, const struct ranked *b);
/* Without the last two steps, which only break ties. */
int placer_compare_evenness(const struct placer *placer, const struct ranked *a, const struct ranked *b);

/* These change the round, and tell the rules. */
void placer_book(struct placer *placer, struct site *site, const struct task *task, const struct profile *profile,
		 int delta);
/* Picks the task's holdings on a node that passes, and books it. */
struct binding placer_bind(struct placer *placer, struct site *site, const struct task *task);
/* The same, as room held for a task that cannot start yet. */
void placer_promise(struct placer *placer, struct site *site, const struct task *task);
