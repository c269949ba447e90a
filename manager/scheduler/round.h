/* A round is one run of the scheduler. It works on the state plus what it has decided so far. */
#pragma once

#include "manager/scheduler/version_index.h"
#include "store/state/room.h"

#define NO_DOMAIN (-1)
#define CANDIDATES_EACH(each, round, set)                                                                              \
	for (struct candidate_node *each = round_next_candidate(round, set, NULL); each;                               \
	     each = round_next_candidate(round, set, each))

/* A node as the round sees it. */
struct candidate_node {
	size_t index;
	uint64_t id;
	const struct node_info *info;
	const struct node *node;
	const struct allocations *allocated; /* the node's own, or `planned` once the round changes them */
	struct allocations planned;
	hwloc_bitmap_t promised_cpus; /* held for waiting tasks; their victims may still have them */
	uint32_t bookings;            /* rises with each change to `planned` */
	size_t class_size;            /* while it is scored: the size of the equivalence class that it stands for */
	uint64_t singled_out_in;      /* the number of the last shortlist that took it apart from its group */
};
typedef ARRAY(struct candidate_node *) candidate_array;

/* The nodes grouped by the value of one label. Each value is a domain, such as one zone. */
struct domains {
	const char *key;
	int *of_candidate; /* for each candidate, an index into `names`, or NO_DOMAIN */
	ARRAY(const char *) names;
	size_t labelled; /* how many nodes have the label */
	UT_hash_handle hh;
};

/* How many tasks of one spec version a node has, or a change in that. `struct version_count` explains the members. */
struct task_counts {
	int active, holding, promised;
};

/* Room that is held on a node for a task that cannot start yet. */
struct promise {
	const struct candidate_node *candidate;
	const struct profile *profile;
};

/* How many tasks of one shape each node has room for. Many gangs have one shape, so capacity.c keeps these. */
struct node_rooms {
	const struct profile *shape;
	bool if_empty;
	struct node_room {
		uint32_t tasks;
		uint32_t valid_at; /* one more than the candidate's `bookings` when they were counted */
	} * of_candidate;
};

/* The storage of a rule's sums. See sums.h. */
struct sum_table {
	struct domain_sum *items;
	size_t count;
};

struct round {
	const struct state *state;
	uint64_t wall_ms;
	ARRAY(struct candidate_node) candidates; /* in the order that the nodes joined */
	bool has_peer_rules;                     /* some spec version has affinity or anti-affinity */
	bool has_soft_taints;                    /* some node has a PreferNoSchedule taint */
	int32_t least_priority;
	id_array victims; /* the tasks that this round has told to stop, sorted */
	ARRAY(struct promise) promises;
	struct quota_change *quota_changes; /* see quota.h */
	bool ignores_quotas;
	/* These are built when they are first asked for. */
	struct domains *domains, *preference_domains;
	struct version_index versions;
	bool has_versions;
	candidate_array by_id;
	hwloc_bitmap_t erasing_nodes;
	ARRAY(struct node_rooms) rooms;
	ARRAY(struct sum_table) spare_sums; /* all zero */
	/* See groups.h. */
	struct shared_grouping *groupings;
	struct grouping *all_nodes;
	size_t nodes_grouped;   /* the nodes, once for each grouping and load order that the round has */
	size_t nodes_reordered; /* how many times a load order has caught up with a booking */
	candidate_array booked; /* the node of each booking since the first grouping */
	uint64_t shortlists;
};

struct round round_begin(const struct state *state, uint64_t wall_ms);
void round_end(struct round *round);
struct candidate_node *round_candidate(struct round *round, uint64_t node);
struct candidate_node *round_next_candidate(const struct round *round, hwloc_const_bitmap_t set,
					    const struct candidate_node *after);
const struct domains *round_domains(struct round *round, const char *key);
/* The same by a placement preference, such as "node.labels.zone". */
const struct domains *round_preference_domains(struct round *round, const char *preference);
/* Whether every node is a domain by itself, as when they are grouped by host name. */
bool domains_are_nodes(const struct domains *domains);
struct version_index *round_versions(struct round *round);
/* Returns the indexes of the nodes where some volume is being removed. */
hwloc_const_bitmap_t round_erasing_nodes(struct round *round);
/* Counts the node's tasks of one spec version. Those on a node that is down do not count. */
struct task_counts candidate_task_counts(const struct candidate_node *candidate, const struct profile *profile);

/* Adds a task to the round's victims, or takes it out again. */
void round_mark_victim(struct round *round, uint64_t task, bool is_victim);
/* Whether the task holds room and has been told to stop, in the state or by this round. */
bool task_is_stopping(const struct round *round, const struct task_info *task);

/* Counts a task in (+1) or out (-1) on the round's copy of a node, and returns the change. */
struct task_counts round_book(struct round *round, struct candidate_node *candidate, const struct task *task,
			      const struct profile *profile, int delta);
/* The same for a promise, which holds room but does not count as an active task. */
struct task_counts round_promise(struct round *round, struct candidate_node *candidate, const struct task *task,
				 const struct profile *profile);
