/* The interface of a placement rule. A rule is a file in rules/, and a row in the table in placer.c. */
#pragma once

#include "manager/scheduler/groups.h"
#include "manager/scheduler/sums.h"

#define TOP_SCORE 100
/* The drawback of a node that would evict the task after a time. It is worse than spanning any number of NUMA nodes. */
#define DRAWBACK_EVICTED_SOON 1000
/* The drawback of a node that is short of disk or memory, where one more task would harm the others too. */
#define DRAWBACK_SHORTAGE 2000

/* The pending tasks of one spec version, which are placed one after another. */
struct batch {
	struct round *round;
	const struct profile *profile;
	const struct service_spec *spec;
	bool task_has_own_refusals; /* a rule refuses some node for the current task, and maybe not for the others */
};

typedef ARRAY(int64_t) trait_array;

/* The nodes in groups that the rules cannot tell apart just now. See shortlist.h. */
struct split {
	struct round *round;
	struct grouping *grouping;
	candidate_array singled_out; /* those that may differ from the rest of their group; one may be listed twice */
	bool is_incomplete;          /* some rule's answers depend on more than that */
};

/* Every member but `name` and `prepare` may be NULL. `self` is what `prepare` returned. */
struct rule {
	const char *name;
	/* Returns the rule's working state, or NULL if the rule does not apply to the batch and can be skipped. */
	void *(*prepare)(struct batch *batch);
	/*
	 * Only for a rule that can tell the batch's tasks apart: makes this task the current one, and sets
	 * `task_has_own_refusals` if that applies. Returns whether any answer differs from that for the last task.
	 */
	bool (*begin_task)(void *self, const struct task_info *task);

	bool (*filter)(const void *self, const struct candidate_node *candidate);
	/* Writes why the nodes were refused, with figures, to follow "3 nodes: ". `refused` is not empty. */
	void (*explain)(const void *self, const candidate_array *refused, struct buffer *out);
	/* Returns the part of the need that a refused node lacks, from 0 to 1, so that near misses are listed first. */
	double (*shortfall)(const void *self, const struct candidate_node *candidate);

	/*
	 * Returns a penalty for a node that passes, or 0. It outweighs every score, and may depend on that node alone.
	 */
	uint32_t (*drawback)(const void *self, const struct candidate_node *candidate);
	/* Sets a score from 0 to TOP_SCORE for each of `feasible`. */
	void (*score)(const void *self, const candidate_array *feasible, int64_t *scores);
	uint32_t weight;
	/* Breaks a tie in score. Returns a negative number if `a` is the better. */
	int (*compare)(const void *self, const struct candidate_node *a, const struct candidate_node *b);
	/* Describes the drawback, or what `compare` sees, for `service explain`. It may write nothing. */
	void (*remark)(const void *self, const struct candidate_node *candidate, struct buffer *out);

	/*
	 * Tells the rule that tasks came to a node or left it. A rule without this function must read only the node
	 * that it is asked about, because its answers are cached.
	 */
	void (*tasks_changed)(void *self, const struct candidate_node *candidate, const struct profile *profile,
			      struct task_counts change);
	void (*release)(void *self);
	/*
	 * Appends the values that the rule tells nodes apart by, the same number for every node. It is required with
	 * `tasks_changed`, `score` or `compare`. Nodes with equal traits must get equal answers, and placing a task of
	 * the batch must change the traits of its own node alone.
	 */
	void (*add_traits)(const void *self, const struct candidate_node *candidate, trait_array *traits);
	/*
	 * Splits the groups until the nodes of each have equal traits, or singles nodes out. It is required with
	 * `tasks_changed`. The traits of a rule without it must follow from `struct node_traits`.
	 */
	void (*split)(const void *self, struct split *split);
};

extern const struct rule readiness_rule, availability_rule, taints_rule, taint_score_rule, constraints_rule,
	platform_rule, node_affinity_rule, node_affinity_score_rule, agent_version_rule, containers_rule,
	privileges_rule, volumes_rule, enforcement_rule, memory_rule, shared_cpus_rule, exclusive_cpus_rule,
	hugepages_rule, devices_rule, numa_rule, core_sched_rule, generic_resources_rule, networks_rule,
	host_ports_rule, max_replicas_rule, anti_affinity_rule, affinity_rule, affinity_score_rule, spread_rule,
	held_room_rule, spread_score_rule, preferences_rule, conditions_rule, quiet_rule, quota_rule, gang_rule;

/*
 * Adds the trait of a rule that keeps a count for each domain. The trait is the domain or, where every node is a domain
 * by itself, the count, so that nodes with equal counts are equivalent.
 */
static inline void traits_add_domain(trait_array *traits, const struct domains *domains,
				     const struct candidate_node *candidate, int64_t count)
{
	int domain = domains->of_candidate[candidate->index];
	ARRAY_PUSH(traits, domain == NO_DOMAIN ? INT64_MIN : domains_are_nodes(domains) ? count : domain);
}

/* The split that goes with that trait. */
static inline void split_by_domain(struct split *split, const struct domains *domains, const struct sums *counts)
{
	split->grouping = grouping_split(split->round, split->grouping, domains);
	if (domains_are_nodes(domains))
		ARRAY_EACH(candidate, &counts->touched)
			ARRAY_PUSH(&split->singled_out, *candidate);
}

/* Scales raw scores so that the highest is TOP_SCORE, as Kubernetes does. */
static inline void scores_normalise(int64_t *scores, size_t count, bool lower_is_better)
{
	int64_t most = 0;
	for (size_t i = 0; i < count; i++)
		most = MAX(most, scores[i]);
	for (size_t i = 0; i < count; i++) {
		scores[i] = most == 0 ? 0 : TOP_SCORE * scores[i] / most;
		scores[i] = lower_is_better ? TOP_SCORE - scores[i] : scores[i];
	}
}

/* Returns the subject for a message such as "..., and the best has 3 free": the node's name if there is only one. */
static inline const char *best_node_words(const candidate_array *refused)
{
	return refused->count == 1 ? refused->items[0]->node->name : "the best";
}
