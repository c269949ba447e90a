/* Swarm's placement preferences. The nodes form a tree with a level for each label, and the emptiest branch wins. */
#include "manager/scheduler/rule.h"

struct level {
	struct domains domains;
	size_t *branch_of; /* for each candidate; a branch is one value beneath a branch of the level above */
	int *load;         /* for each branch: the service's tasks, even on nodes that now refuse it */
};

struct tree {
	uint64_t service;
	ARRAY(struct level) levels;
};

struct branch {
	uint64_t key;
	size_t index;
	UT_hash_handle hh;
};

static void number_branches(struct level *level, const struct level *above, size_t candidates)
{
	struct branch *known = NULL;
	AUTO_FREE struct branch *pool = xcalloc(candidates, sizeof(*pool));
	for (size_t candidate = 0; candidate < candidates; candidate++) {
		uint64_t key = (uint64_t)(above ? above->branch_of[candidate] : 0) << 32 |
			       (uint32_t)level->domains.of_candidate[candidate];
		struct branch *branch = TABLE_FIND_ID(known, key);
		if (!branch) {
			branch = &pool[candidate];
			*branch = (struct branch){ key, candidate };
			TABLE_ADD_ID(known, key, branch);
		}
		level->branch_of[candidate] = branch->index;
	}
	HASH_CLEAR(hh, known);
}

static void add_load(const struct tree *tree, const struct candidate_node *candidate, int tasks)
{
	ARRAY_EACH(level, &tree->levels)
		level->load[level->branch_of[candidate->index]] += tasks;
}

static void *prepare(struct batch *batch)
{
	if (batch->spec->placement.preferences.count == 0)
		return NULL;
	size_t candidates = batch->round->candidates.count;
	struct tree *tree = NEW(struct tree);
	tree->service = batch->profile->service;
	ARRAY_EACH(preference, &batch->spec->placement.preferences) {
		struct level *level = ARRAY_ADD(&tree->levels);
		*level = (struct level){ { *preference },
					 xcalloc(candidates, sizeof(size_t)),
					 xcalloc(candidates, sizeof(int)) };
		domains_group(&level->domains, batch->round, preference_value);
		number_branches(level, level == tree->levels.items ? NULL : level - 1, candidates);
	}
	ARRAY_EACH(candidate, &batch->round->candidates)
		add_load(tree, candidate, (int)allocations_active_of(candidate->allocated, tree->service));
	return tree;
}

/* Prefers the emptier branch. Unlike in Swarm, nodes without the label get no share of their own, and come last. */
static int compare(const void *self, const struct candidate_node *a, const struct candidate_node *b)
{
	const struct tree *tree = self;
	ARRAY_EACH(level, &tree->levels) {
		int order = COMPARE(level->domains.of_candidate[a->index] == NO_DOMAIN,
				    level->domains.of_candidate[b->index] == NO_DOMAIN);
		if (order == 0)
			order = COMPARE(level->load[level->branch_of[a->index]],
					level->load[level->branch_of[b->index]]);
		if (order != 0)
			return order;
	}
	return 0;
}

static void remark(const void *self, const struct candidate_node *candidate, struct buffer *out)
{
	const struct tree *tree = self;
	ARRAY_EACH(level, &tree->levels) {
		int domain = level->domains.of_candidate[candidate->index];
		buffer_separate(out, ", ");
		if (domain == NO_DOMAIN)
			buffer_printf(out, "no label %s", preference_label(level->domains.key));
		else
			buffer_printf(out, "%d in %s %s", level->load[level->branch_of[candidate->index]],
				      preference_label(level->domains.key), level->domains.names.items[domain]);
	}
}

static void tasks_changed(void *self, const struct candidate_node *candidate, const struct profile *profile,
			  struct task_counts change)
{
	const struct tree *tree = self;
	if (profile->service == tree->service)
		add_load(tree, candidate, change.active + change.promised);
}

static void add_traits(const void *self, const struct candidate_node *candidate, trait_array *traits)
{
	const struct tree *tree = self;
	ARRAY_EACH(level, &tree->levels)
		traits_add_domain(traits, &level->domains, candidate, level->load[level->branch_of[candidate->index]]);
}

static void release(void *self)
{
	struct tree *tree = self;
	ARRAY_EACH(level, &tree->levels) {
		domains_clear(&level->domains);
		free(level->branch_of);
		free(level->load);
	}
	array_clear(&tree->levels);
	free(tree);
}

const struct rule preferences_rule = { .name = "preferences",
				       .prepare = prepare,
				       .compare = compare,
				       .remark = remark,
				       .tasks_changed = tasks_changed,
				       .release = release,
				       .add_traits = add_traits };
