/* The scheduler's working copy of the cluster: the state, plus what this round has decided so far. */
#pragma once

#include "manager/scheduler/version_index.h"
#include "store/state/room.h"

#define NO_DOMAIN (-1)
#define CANDIDATES_EACH(each, round, set)                                                                              \
	for (struct candidate_node *each = round_next_candidate(round, set, NULL); each;                               \
	     each = round_next_candidate(round, set, each))

/* A node, by its dense index. */
struct candidate_node {
	size_t index;
	uint64_t id;
	const struct node_info *info;
	const struct node *node;
	const struct allocations *allocated; /* the node's own, or `planned` once something is booked */
	struct allocations planned;
	hwloc_bitmap_t promised_cpus; /* may overlap those of the victims that are yet to end */
	size_t class_size;            /* while it is scored: how many nodes, itself included */
};
typedef ARRAY(struct candidate_node *) candidate_array;

/* The nodes grouped by the value of one label. */
struct domains {
	const char *key;
	int *of_candidate; /* a dense domain index, or NO_DOMAIN */
	ARRAY(const char *) names;
	size_t labelled; /* nodes */
	UT_hash_handle hh;
};

/* A change in how many tasks of a cohort a node has; see `struct tenant`. */
struct task_counts {
	int active, holding, promised;
};

struct promise {
	const struct candidate_node *candidate;
	const struct profile *profile;
};

struct round {
	const struct state *state;
	uint64_t wall_ms;
	ARRAY(struct candidate_node) candidates; /* in the order that the nodes joined */
	bool has_peer_rules;                     /* some version has */
	bool has_taints;                         /* some node has */
	int32_t least_priority;
	id_array victims; /* told to stop in this round */
	ARRAY(struct promise) promises;
	/* Built when first asked for. */
	struct domains *domains;
	struct version_index versions;
	bool has_versions;
	candidate_array by_id;
};

struct round round_begin(const struct state *state, uint64_t wall_ms);
void round_end(struct round *round);
struct candidate_node *round_candidate(struct round *round, uint64_t node);
struct candidate_node *round_next_candidate(const struct round *round, hwloc_const_bitmap_t set,
					    const struct candidate_node *after);
const struct domains *round_domains(struct round *round, const char *key);
/* For values that are not one label's. The caller frees it with domains_clear. */
void domains_group(struct domains *domains, const struct round *round,
		   const char *(*value_of)(const char *key, const struct node *node));
void domains_clear(struct domains *domains);
/* As by host name: no two nodes share a domain. */
bool domains_are_nodes(const struct domains *domains);
struct version_index *round_versions(struct round *round);
/* Nothing, on a node that is down. */
struct task_counts candidate_task_counts(const struct candidate_node *candidate, const struct profile *profile);

/* Counts a task in (+1) or out (-1), and returns what changed. A promise holds room, and is not yet active. */
struct task_counts round_book(struct round *round, struct candidate_node *candidate, const struct task *task,
			      const struct profile *profile, int delta);
struct task_counts round_promise(struct round *round, struct candidate_node *candidate, const struct task *task,
				 const struct profile *profile);
