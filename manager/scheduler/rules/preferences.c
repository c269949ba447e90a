/* Swarm's placement preferences. The nodes form a tree with a level for each label, and the emptiest branch wins. */
#include "manager/scheduler/rule.h"

/* A branch is one of the level's values beneath a branch of the level above. */
struct level {
	const struct domains *domains;
	struct sums load; /* for each branch: the service's tasks, even on nodes that now refuse it */
};

struct tree {
	struct round *round;
	uint64_t service;
	ARRAY(struct level) levels;
};

static void add_load(const struct tree *tree, const struct candidate_node *candidate, int tasks)
{
	ARRAY_EACH(level, &tree->levels)
		sums_add(&level->load, candidate, tasks);
}

static void count_placed_tasks(const struct tree *tree, const char *service)
{
	AUTO_ARRAY placed_version_array versions = { 0 };
	version_index_find_labelled(round_versions(tree->round), SERVICE_LABEL, service, &versions);
	ARRAY_EACH(version, &versions) {
		if ((*version)->profile->service != tree->service)
			continue;
		CANDIDATES_EACH(candidate, tree->round, (*version)->candidates) {
			const struct version_count *counts =
				allocations_of_version(candidate->allocated, (*version)->profile);
			add_load(tree, candidate, counts ? (int)(counts->active + counts->promised) : 0);
		}
	}
}

static void *prepare(struct batch *batch)
{
	if (batch->spec->placement.preferences.count == 0)
		return NULL;
	struct round *round = batch->round;
	struct tree *tree = NEW(struct tree);
	*tree = (struct tree){ round, batch->profile->service };
	struct grouping *branches = grouping_of_all(round);
	ARRAY_EACH(preference, &batch->spec->placement.preferences) {
		const struct domains *domains = round_preference_domains(round, *preference);
		branches = grouping_split_fully(round, branches, domains);
		*ARRAY_ADD(&tree->levels) =
			(struct level){ domains, sums_open(round, branches->group_of, branches->groups.count) };
	}
	count_placed_tasks(tree, labels_get(&batch->profile->labels, SERVICE_LABEL));
	return tree;
}

/* Prefers the emptier branch. Unlike in Swarm, nodes without the label get no share of their own, and come last. */
static int compare(const void *self, const struct candidate_node *a, const struct candidate_node *b)
{
	const struct tree *tree = self;
	ARRAY_EACH(level, &tree->levels) {
		int order = COMPARE(level->domains->of_candidate[a->index] == NO_DOMAIN,
				    level->domains->of_candidate[b->index] == NO_DOMAIN);
		if (order == 0)
			order = COMPARE(sums_at(&level->load, a), sums_at(&level->load, b));
		if (order != 0)
			return order;
	}
	return 0;
}

static void remark(const void *self, const struct candidate_node *candidate, struct buffer *out)
{
	const struct tree *tree = self;
	ARRAY_EACH(level, &tree->levels) {
		int domain = level->domains->of_candidate[candidate->index];
		buffer_separate(out, ", ");
		if (domain == NO_DOMAIN)
			buffer_printf(out, "no label %s", preference_label(level->domains->key));
		else
			buffer_printf(out, "%d in %s %s", (int)sums_at(&level->load, candidate),
				      preference_label(level->domains->key), level->domains->names.items[domain]);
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
		traits_add_domain(traits, level->domains, candidate, sums_at(&level->load, candidate));
}

static void split_groups(const void *self, struct split *split)
{
	const struct tree *tree = self;
	ARRAY_EACH(level, &tree->levels)
		split_by_domain(split, level->domains, &level->load);
}

static void release(void *self)
{
	struct tree *tree = self;
	ARRAY_EACH(level, &tree->levels)
		sums_close(tree->round, &level->load);
	array_clear(&tree->levels);
	free(tree);
}

const struct rule preferences_rule = { .name = "preferences",
				       .prepare = prepare,
				       .compare = compare,
				       .remark = remark,
				       .tasks_changed = tasks_changed,
				       .release = release,
				       .add_traits = add_traits,
				       .split = split_groups };
