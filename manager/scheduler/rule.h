/* A placement rule is a file in rules/, and a row in the table of placer.c. */
#pragma once

#include "manager/scheduler/round.h"

#define TOP_SCORE 100
/* Worse than any number of NUMA nodes. */
#define DRAWBACK_EVICTED_SOON 1000

/* Identical tasks, placed one after another. */
struct batch {
	struct round *round;
	const struct profile *profile;
	const struct service_spec *spec;
};

typedef ARRAY(int64_t) trait_array;

/* All but the first two may be NULL. */
struct rule {
	const char *name;
	/* Returns the rule's working state, or NULL if it has no bearing on the batch, which then pays nothing for it.
	 */
	void *(*prepare)(struct batch *batch);

	bool (*filter)(const void *self, const struct candidate_node *candidate);
	/* Says why, with figures, to follow "3 nodes: ". `refused` is not empty. */
	void (*explain)(const void *self, const candidate_array *refused, struct buffer *out);
	/* How much of what is needed a refused node lacks, from 0 to 1, so that near misses come first. */
	double (*shortfall)(const void *self, const struct candidate_node *candidate);

	/* What is wrong with a node that passes, and outweighs every score: 0 if nothing. It reads that node alone. */
	uint32_t (*drawback)(const void *self, const struct candidate_node *candidate);
	/* Sets a score from 0 to TOP_SCORE for each of `feasible`. */
	void (*score)(const void *self, const candidate_array *feasible, int64_t *scores);
	uint32_t weight;
	/* Breaks ties in score: negative if `a` is the better. */
	int (*compare)(const void *self, const struct candidate_node *a, const struct candidate_node *b);
	/* Puts the drawback, or what `compare` sees, in words; or says nothing. */
	void (*remark)(const void *self, const struct candidate_node *candidate, struct buffer *out);

	/* Tasks came to a node or left it. A rule without this reads only the node in hand, so its answers are cached.
	 */
	void (*tasks_changed)(void *self, const struct candidate_node *candidate, const struct profile *profile,
			      struct task_counts change);
	void (*release)(void *self);
	/*
	 * Needed with `note`, `score` or `compare`. Appends the same number of traits for every node. Nodes with equal
	 * traits must get equal answers, and a task of the batch must change no traits but those of its own node.
	 */
	void (*add_traits)(const void *self, const struct candidate_node *candidate, trait_array *traits);
};

extern const struct rule readiness_rule, availability_rule, taints_rule, taint_score_rule, constraints_rule,
	platform_rule, node_affinity_rule, node_affinity_score_rule, agent_version_rule, containers_rule,
	enforcement_rule, memory_rule, shared_cpus_rule, exclusive_cpus_rule, hugepages_rule, devices_rule, numa_rule,
	core_sched_rule, generic_resources_rule, networks_rule, host_ports_rule, max_replicas_rule, anti_affinity_rule,
	affinity_rule, affinity_score_rule, spread_rule, held_room_rule, spread_score_rule, preferences_rule;

/* For a rule that keeps `count` for each domain. Where that is a node's own, nodes with the same count are alike. */
static inline void traits_add_domain(trait_array *traits, const struct domains *domains,
				     const struct candidate_node *candidate, int64_t count)
{
	int domain = domains->of_candidate[candidate->index];
	ARRAY_PUSH(traits, domain == NO_DOMAIN ? INT64_MIN : domains_are_nodes(domains) ? count : domain);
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

/* For "..., and the best has 3 free". */
static inline const char *best_node_words(const candidate_array *refused)
{
	return refused->count == 1 ? refused->items[0]->node->name : "the best";
}
