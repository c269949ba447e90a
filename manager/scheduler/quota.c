#include "manager/scheduler/quota.h"

/* A change to what a team or a service holds. A value may have wrapped around, to stand for a negative one. */
struct quota_change {
	const void *of; /* a team_info or NULL for the tasks that the round adds; a service_info for those that exist */
	amount_array amounts;
	UT_hash_handle hh;
};

static struct quota_change *find_change(const struct round *round, const void *of)
{
	struct quota_change *change;
	HASH_FIND_PTR(round->quota_changes, &of, change);
	return change;
}

static const amount_array *change_of(const struct round *round, const void *of)
{
	static const amount_array nothing;
	const struct quota_change *change = find_change(round, of);
	return change ? &change->amounts : &nothing;
}

static bool is_counted_twice(const struct task *task)
{
	return task->moves_to != 0 && task->is_outgoing;
}

bool quota_is_freed_by(const struct service_info *service, const struct task_info *other)
{
	const struct team_info *team = service->team;
	return team && team->team.quota.count > 0 && team == other->service->team && is_counted_twice(&other->task);
}

void quota_book(struct round *round, const struct candidate_node *candidate, const struct task *task,
		const struct profile *profile, int delta)
{
	const struct service_info *service = state_service(round->state, profile->service);
	if (!service || !task_holds(task) || candidate->info->counts_as_down)
		return;
	const void *of = task->node == 0 || is_counted_twice(task) ? (const void *)service->team : service;
	struct quota_change *change = find_change(round, of);
	if (!change) {
		change = NEW(struct quota_change);
		change->of = of;
		HASH_ADD_PTR(round->quota_changes, of, change);
	}
	amounts_add_tasks(&change->amounts, &profile->spec, task_held(task), delta);
}

void quota_clear(struct round *round)
{
	TABLE_EACH(change, round->quota_changes)
		amounts_clear(&change->amounts);
	TABLE_FREE(round->quota_changes);
}

const amount_array *quota_added(const struct round *round, const struct team_info *team)
{
	return change_of(round, team);
}

struct quota_excess quota_test(const struct round *round, const struct quota_ask *asks, size_t count,
			       const struct node_info *node)
{
	const struct service_info *first = count > 0 ? state_service(round->state, asks->profile->service) : NULL;
	const struct team_info *team = first ? first->team : NULL;
	if (!team)
		return (struct quota_excess){ 0 };
	ARRAY_EACH(bound, &team->team.quota) {
		uint64_t asked = 0;
		uint64_t held =
			amounts_total(&team->held, bound->key) + amounts_total(change_of(round, team), bound->key);
		for (const struct quota_ask *ask = asks; ask < asks + count; ask++) {
			const struct service_info *service = state_service(round->state, ask->profile->service);
			held += amounts_total(change_of(round, service), bound->key);
			asked += ask->count * spec_asks_for(&ask->profile->spec, node, bound->key);
		}
		if (quota_is_passed(bound, held, asked))
			return (struct quota_excess){ team, bound, held, asked };
	}
	return (struct quota_excess){ team };
}

struct quota_excess quota_test_tasks(const struct round *round, const task_array *tasks, size_t needed)
{
	AUTO_ARRAY ARRAY(struct quota_ask) asks = { 0 };
	ARRAY_EACH(task, tasks) {
		if (task == tasks->items || task[-1]->service != (*task)->service)
			ARRAY_ADD(&asks)->profile = (*task)->profile;
		asks.items[asks.count - 1].count++;
	}
	ARRAY_EACH(ask, &asks)
		ask->count -= (uint32_t)MIN(ask->count, tasks->count - needed);
	return quota_test(round, asks.items, asks.count, NULL);
}

void quota_excess_write(const struct quota_excess *excess, struct buffer *out)
{
	const char *key = excess->bound->key;
	buffer_printf(out, "needs %s of %s, and team %s holds %s of its %s", amount_text(key, excess->asked).text, key,
		      excess->team->team.name, amount_text(key, excess->held).text,
		      amount_text(key, excess->bound->value).text);
}
