/*
 * Groups the nodes by what no booking changes: how a spec's selectors and tolerations see them, and which domains they
 * are in. Many services have the same selectors and keys, so a round's batches share each grouping.
 */
#pragma once

#include "manager/scheduler/round.h"

/* How a spec sees a node, whatever tasks it has. */
struct node_traits {
	int64_t preferred_weight; /* the sum over the terms of preferred node affinity that it matches */
	uint32_t soft_taints;     /* PreferNoSchedule taints that are not tolerated */
	bool is_selected;
	bool is_tainted; /* as in Kubernetes, being down or drained is a taint that nothing tolerates */
	bool is_available;
};

struct node_group {
	struct node_traits traits;
	const struct candidate_node *first;
	size_t size;
};

struct grouping {
	int *group_of; /* for each candidate */
	ARRAY(struct node_group) groups;
	/* One that was split from another. */
	struct grouping *parent;
	const struct domains *split_by;
	bool is_split_fully;
	ARRAY(struct grouping *) children;
	struct load_order *orders; /* see load_order.h */
};

/* Groups the nodes by their traits for the profile. */
struct grouping *grouping_for(struct round *round, const struct profile *profile);
/* The same, but returns NULL the first time that a round is asked, since a grouping that is used once saves nothing. */
struct grouping *grouping_if_shared(struct round *round, const struct profile *profile);
/* One group of all nodes, without traits. */
struct grouping *grouping_of_all(struct round *round);
/* Splits each group by domain. Where every node is a domain by itself, it only parts those that lack the label. */
struct grouping *grouping_split(struct round *round, struct grouping *grouping, const struct domains *domains);
/* The same without that exception. */
struct grouping *grouping_split_fully(struct round *round, struct grouping *grouping, const struct domains *domains);

/* Frees the round's groupings if they have grown large. No placer may be open. */
void groupings_trim(struct round *round);
void groupings_clear(struct round *round);

static inline const struct node_group *grouping_at(const struct grouping *grouping,
						   const struct candidate_node *candidate)
{
	return &grouping->groups.items[grouping->group_of[candidate->index]];
}

/* False if the rules refuse all of the group's nodes, whatever tasks they have. */
static inline bool group_suits(const struct node_group *group)
{
	return group->traits.is_selected && group->traits.is_available && !group->traits.is_tainted;
}
