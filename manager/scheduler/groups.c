#include "manager/scheduler/groups.h"

#include "manager/scheduler/load_order.h"
#include "proto/placement/suitability.h"

/* Load orders count too. */
enum { MOST_GROUPINGS = 200 };

/* The grouping of all the profiles for which suitability_write_key() gives `key`. */
struct shared_grouping {
	struct grouping *grouping; /* NULL until it is needed */
	UT_hash_handle hh;
	char key[];
};

struct group_key {
	int64_t first, second;
};

struct known_group {
	struct group_key key;
	int index;
	UT_hash_handle hh;
};

static struct grouping *grouping_new(struct round *round)
{
	struct grouping *grouping = NEW(struct grouping);
	grouping->group_of = xcalloc(round->candidates.count, sizeof(int));
	round->nodes_grouped += round->candidates.count;
	return grouping;
}

static void grouping_free(struct grouping *grouping)
{
	if (!grouping)
		return;
	ARRAY_EACH(child, &grouping->children)
		grouping_free(*child);
	array_clear(&grouping->children);
	load_orders_clear(&grouping->orders);
	array_clear(&grouping->groups);
	free(grouping->group_of);
	free(grouping);
}

/* Puts a node in the group with that key, which is made with those traits if it is new. */
static void add_node(struct grouping *grouping, struct known_group **known, const struct candidate_node *candidate,
		     struct group_key key, const struct node_traits *traits)
{
	struct known_group *group;
	HASH_FIND(hh, *known, &key, sizeof(key), group);
	if (!group) {
		group = NEW(struct known_group);
		*group = (struct known_group){ key, (int)grouping->groups.count };
		HASH_ADD(hh, *known, key, sizeof(key), group);
		ARRAY_PUSH(&grouping->groups, ((struct node_group){ *traits, candidate }));
	}
	grouping->group_of[candidate->index] = group->index;
	grouping->groups.items[group->index].size++;
}

static struct node_traits traits_of(const struct profile *profile, const struct node *node)
{
	struct node_traits traits = {
		.soft_taints = untolerated_taints(profile, node, EFFECT_PREFER_NO_SCHEDULE, NULL),
		.is_selected = node_is_selected(profile, node),
		.is_tainted = node->state != NODE_READY || node->availability == AVAILABILITY_DRAIN ||
			      barring_taint(profile, node),
		.is_available = availability_allows(profile, node),
	};
	ARRAY_EACH(preference, &profile->spec.placement.rules.affinity.node.preferred)
		traits.preferred_weight += node_term_matches(&preference->preference, node) ? preference->weight : 0;
	return traits;
}

static struct grouping *group_by_traits(struct round *round, const struct profile *profile)
{
	struct grouping *grouping = grouping_new(round);
	struct known_group *known = NULL;
	ARRAY_EACH(candidate, &round->candidates) {
		struct node_traits traits = traits_of(profile, candidate->node);
		int64_t others = (int64_t)traits.soft_taints << 3 | traits.is_selected << 2 | traits.is_tainted << 1 |
				 traits.is_available;
		add_node(grouping, &known, candidate, (struct group_key){ traits.preferred_weight, others }, &traits);
	}
	TABLE_FREE(known);
	return grouping;
}

static struct grouping *find_shared(struct round *round, const struct profile *profile, bool is_needed)
{
	AUTO_BUFFER struct buffer key = { 0 };
	suitability_write_key(profile, &key);
	struct shared_grouping *shared;
	HASH_FIND(hh, round->groupings, key.data, key.size, shared);
	if (!shared) {
		shared = xcalloc(1, sizeof(*shared) + key.size);
		memcpy(shared->key, key.data, key.size);
		HASH_ADD_KEYPTR(hh, round->groupings, shared->key, key.size, shared);
		if (!is_needed)
			return NULL;
	}
	if (!shared->grouping)
		shared->grouping = group_by_traits(round, profile);
	return shared->grouping;
}

struct grouping *grouping_for(struct round *round, const struct profile *profile)
{
	return find_shared(round, profile, true);
}

struct grouping *grouping_if_shared(struct round *round, const struct profile *profile)
{
	return find_shared(round, profile, false);
}

struct grouping *grouping_of_all(struct round *round)
{
	if (round->all_nodes)
		return round->all_nodes;
	round->all_nodes = grouping_new(round);
	ARRAY_PUSH(&round->all_nodes->groups,
		   ((struct node_group){ .first = round->candidates.items, .size = round->candidates.count }));
	return round->all_nodes;
}

static struct grouping *split(struct round *round, struct grouping *parent, const struct domains *domains, bool fully)
{
	for (const struct grouping *each = parent; each->parent; each = each->parent)
		if (each->split_by == domains && each->is_split_fully == fully)
			return parent;
	ARRAY_EACH(child, &parent->children)
		if ((*child)->split_by == domains && (*child)->is_split_fully == fully)
			return *child;
	struct grouping *child = grouping_new(round);
	child->parent = parent;
	child->split_by = domains;
	child->is_split_fully = fully;
	struct known_group *known = NULL;
	ARRAY_EACH(candidate, &round->candidates) {
		int domain = domains->of_candidate[candidate->index];
		struct group_key key = { parent->group_of[candidate->index], fully ? domain : domain != NO_DOMAIN };
		add_node(child, &known, candidate, key, &grouping_at(parent, candidate)->traits);
	}
	TABLE_FREE(known);
	ARRAY_PUSH(&parent->children, child);
	return child;
}

struct grouping *grouping_split(struct round *round, struct grouping *grouping, const struct domains *domains)
{
	if (domains->names.count == round->candidates.count)
		return grouping;
	return split(round, grouping, domains, !domains_are_nodes(domains));
}

struct grouping *grouping_split_fully(struct round *round, struct grouping *grouping, const struct domains *domains)
{
	return split(round, grouping, domains, true);
}

void groupings_trim(struct round *round)
{
	if (round->nodes_grouped > MOST_GROUPINGS * round->candidates.count)
		groupings_clear(round);
}

void groupings_clear(struct round *round)
{
	TABLE_EACH(shared, round->groupings)
		grouping_free(shared->grouping);
	TABLE_FREE(round->groupings);
	grouping_free(TAKE(round->all_nodes));
	array_clear(&round->booked);
	round->nodes_grouped = 0;
}
