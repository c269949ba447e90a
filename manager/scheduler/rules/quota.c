/* Refuses every node on which the task would take its team past its quota. */
#include "manager/scheduler/quota.h"
#include "manager/scheduler/rule.h"

static const struct team_info *team_of(const struct batch *batch)
{
	const struct service_info *service = state_service(batch->round->state, batch->profile->service);
	return service ? service->team : NULL;
}

static void *prepare(struct batch *batch)
{
	const struct team_info *team = batch->round->state->teams ? team_of(batch) : NULL;
	return team && team->team.quota.count > 0 && !batch->round->ignores_quotas ? batch : NULL;
}

static struct quota_excess excess_on(const struct batch *batch, const struct candidate_node *candidate)
{
	return quota_test(batch->round, &(struct quota_ask){ batch->profile, 1 }, 1, candidate->info);
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	return !excess_on(self, candidate).bound;
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	struct quota_excess excess = excess_on(self, refused->items[0]);
	quota_excess_write(&excess, out);
}

/* The round keeps the sums. Having this function tells the placer not to cache the filter's answers. */
static void tasks_changed(void *self, const struct candidate_node *candidate, const struct profile *profile,
			  struct task_counts change)
{
}

static bool depends_on_node(const struct batch *batch)
{
	return batch->spec->whole_cores || batch->spec->devices.count > 0;
}

static void add_traits(const void *self, const struct candidate_node *candidate, trait_array *traits)
{
	const struct batch *batch = self;
	if (depends_on_node(batch))
		ARRAY_EACH(bound, &team_of(batch)->team.quota)
			ARRAY_PUSH(traits, (int64_t)spec_asks_for(batch->spec, candidate->info, bound->key));
}

static void split_groups(const void *self, struct split *split)
{
	split->is_incomplete |= depends_on_node(self);
}

const struct rule quota_rule = { .name = "quota",
				 .prepare = prepare,
				 .filter = filter,
				 .explain = explain,
				 .tasks_changed = tasks_changed,
				 .add_traits = add_traits,
				 .split = split_groups };
