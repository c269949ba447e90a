/* Teams, their quotas and grants, and which stacks they own. Only cluster version 2 has them. */
#include "proto/base/text.h"
#include "proto/model/grants.h"
#include "store/apply/apply.h"
#include "store/state/lookup.h"
#include "store/state/teams.h"

static void warn_of_excess(struct applying *applying, const struct team_info *info)
{
	ARRAY_EACH(bound, &info->team.quota) {
		uint64_t held = amounts_total(&info->held, bound->key);
		if (held > bound->value)
			ARRAY_PUSH(
				&applying->outcome->warnings,
				xasprintf("team %s holds %s of %s, past its quota of %s; its tasks go on running, and "
					  "new ones wait",
					  info->team.name, amount_text(bound->key, held).text, bound->key,
					  amount_text(bound->key, bound->value).text));
	}
}

/* What one team's tasks hold on a node that is back. */
struct regained {
	const struct team_info *team;
	amount_array amounts;
	UT_hash_handle hh;
};

static struct regained *sum_by_team(const struct node_info *node)
{
	struct regained *all = NULL, *sum;
	NODE_TASKS_EACH(task, node) {
		const struct team_info *team = task->service->team;
		if (!team || !task_holds(&task->task))
			continue;
		HASH_FIND_PTR(all, &team, sum);
		if (!sum) {
			sum = NEW(struct regained);
			sum->team = team;
			HASH_ADD_PTR(all, team, sum);
		}
		amounts_add_tasks(&sum->amounts, &task->profile->spec, task_held(&task->task), 1);
	}
	return all;
}

static void note_regained(struct applying *applying, const struct regained *regained, const struct node_info *node)
{
	const struct team_info *info = regained->team;
	ARRAY_EACH(bound, &info->team.quota) {
		uint64_t held = amounts_total(&info->held, bound->key),
			 more = amounts_total(&regained->amounts, bound->key);
		if (quota_is_passed(bound, held, more))
			apply_event(applying, "team", info->team.name,
				    "holds %s of %s now that %s is back, past its quota of %s",
				    amount_text(bound->key, held + more).text, bound->key, node->node.name,
				    amount_text(bound->key, bound->value).text);
	}
}

void apply_teams_regain_node(struct applying *applying, const struct node_info *node)
{
	if (!node->counts_as_down || !applying->state->teams)
		return;
	struct regained *all = sum_by_team(node), *regained;
	/* The events follow the order of the teams, since that of a node's tasks differs between managers. */
	TABLE_EACH(info, applying->state->teams) {
		HASH_FIND_PTR(all, &info, regained);
		if (regained) {
			note_regained(applying, regained, node);
			amounts_clear(&regained->amounts);
		}
	}
	TABLE_FREE(all);
}

static int find_or_check_new(const struct state *state, const struct team_put *put, struct team_info **ret,
			     struct error *err)
{
	if (put->is_update)
		return lookup_team(state, put->name, ret, err);
	if (state_team_named(state, put->name))
		return error_set(err, -EEXIST, "the team %s exists already", put->name);
	if (HASH_COUNT(state->teams) >= MOST_TEAMS)
		return error_set(err, -EEXIST, "the cluster has %d teams, which is the most", MOST_TEAMS);
	return 0;
}

static void change_grants(struct applying *applying, struct team *team, const struct team_put *put)
{
	ARRAY_EACH(grant, &put->revoked)
		if (!text_listed(&team->grants, *grant))
			ARRAY_PUSH(&applying->outcome->warnings, xasprintf("the team has no grant %s", *grant));
	for (size_t i = team->grants.count; i-- > 0;) {
		if (text_listed(&put->revoked, team->grants.items[i])) {
			free(team->grants.items[i]);
			ARRAY_REMOVE(&team->grants, &team->grants.items[i]);
		}
	}
	ARRAY_EACH(grant, &put->granted)
		if (!text_listed(&team->grants, *grant))
			ARRAY_PUSH(&team->grants, xstrdup(*grant));
	if (put->sets_priority_limit)
		team->priority_limit = put->priority_limit;
}

int apply_team_put(struct applying *applying, void *payload, struct error *err)
{
	const struct team_put *put = payload;
	struct team_info *info = NULL;
	int r = find_or_check_new(applying->state, put, &info, err);
	if (r < 0)
		return r;
	SCOPED(team, next);
	if (info)
		schema_copy(&team_schema, &next, &info->team);
	ARRAY_EACH(key, &put->lifted) {
		if (!amounts_find(&next.quota, *key))
			ARRAY_PUSH(&applying->outcome->warnings, xasprintf("the team has no quota of %.80s", *key));
		amounts_remove(&next.quota, *key);
	}
	ARRAY_EACH(bound, &put->quota)
		amounts_entry(&next.quota, bound->key)->value = bound->value;
	if (next.quota.count > MOST_QUOTA_KEYS)
		return error_set(err, -EINVAL, "expected a quota of at most %d resources", MOST_QUOTA_KEYS);
	change_grants(applying, &next, put);
	if (next.grants.count > MOST_GRANTS)
		return error_set(err, -EINVAL, "expected at most %d grants", MOST_GRANTS);
	int action = !info                                            ? ACTION_CREATED
		     : schema_equal(&team_schema, &next, &info->team) ? ACTION_UNCHANGED
								      : ACTION_UPDATED;
	if (!info)
		info = teams_add(applying->state, &(struct team){ .id = applying_new_id(applying),
								  .name = xstrdup(put->name),
								  .created_ms = applying->now_ms });
	outcome_add(applying->outcome, info->team.id, info->team.name, action);
	if (action == ACTION_UNCHANGED)
		return 0;
	amounts_clear(&info->team.quota);
	info->team.quota = next.quota;
	next.quota = (amount_array){ 0 };
	string_array_clear(&info->team.grants);
	info->team.grants = next.grants;
	next.grants = (string_array){ 0 };
	info->team.priority_limit = next.priority_limit;
	apply_stamp(applying, &info->team.header);
	warn_of_excess(applying, info);
	tables_room_changed(applying->state);
	return 0;
}

static int check_owns_nothing(const struct state *state, const struct team *team, struct error *err)
{
	OBJECTS_EACH(stack_record, stack, &state->stacks)
		if (text_equal(stack->team, team->name))
			return error_set(
				err, -EEXIST,
				"the team %s owns the stack %s; remove the stack, or deploy it with another --team",
				team->name, stack->name);
	OBJECTS_EACH(context, context, &state->contexts)
		if (text_equal(context->team, team->name))
			return error_set(err, -EEXIST, "the context %s deploys for the team %s; remove it first",
					 context->name, team->name);
	return 0;
}

static void remove_team(struct applying *applying, struct team_info *team)
{
	/* The tasks of its removed stacks may still be stopping, and must not get the rights of those of no team. */
	TABLE_EACH(service, applying->state->services) {
		if (service->team == team) {
			service_set_team(service, NULL);
			service->service.team = xstrdup(TEAM_REMOVED);
		}
	}
	outcome_add(applying->outcome, team->team.id, team->team.name, ACTION_REMOVED);
	apply_disown(applying->state, team->team.name);
	teams_delete(applying->state, team);
}

int apply_teams_remove(struct applying *applying, void *payload, struct error *err)
{
	const struct removal *removal = payload;
	AUTO_ARRAY id_array ids = { 0 };
	ARRAY_EACH(name, &removal->names) {
		struct team_info *team;
		int r = lookup_team(applying->state, *name, &team, err)
				?: check_owns_nothing(applying->state, &team->team, err);
		if (r < 0)
			return r;
		ARRAY_PUSH(&ids, team->team.id);
	}
	TABLE_EACH(team, applying->state->teams)
		if (id_array_has(&ids, team->team.id))
			remove_team(applying, team);
	tables_room_changed(applying->state);
	return 0;
}

int apply_choose_team(const struct state *state, const struct services_put *put, struct team_info **ret,
		      struct error *err)
{
	const struct stack_record *stack = state_stack_named(state, put->stack);
	*ret = !put->team && stack ? state_team_named(state, stack->team) : NULL;
	return !put->team || text_equal(put->team, TEAM_NONE) ? 0 : lookup_team(state, put->team, ret, err);
}

void apply_stack_team(struct applying *applying, const char *name, struct team_info *team)
{
	struct stack_record *stack = state_stack_named(applying->state, name);
	if (!stack || (!team && !stack->team))
		return;
	AUTO_ARRAY service_list services = { 0 };
	references_collect(applying->state, REFERS_TO_STACK, name, &services);
	ARRAY_EACH(service, &services) {
		if ((*service)->team != team) {
			service_set_team(*service, team);
			tables_room_changed(applying->state);
		}
	}
	if (team && text_equal(stack->team, team->team.name))
		return;
	struct change *change = outcome_add(applying->outcome, stack->id, stack->name, ACTION_UPDATED);
	change->kind = xstrdup("stack");
	change->detail = team ? xasprintf("belongs to team %s", team->team.name) : xstrdup("belongs to no team");
	apply_hand_over_volumes(applying, stack, team ? team->team.name : NULL);
	free(stack->team);
	stack->team = team ? xstrdup(team->team.name) : NULL;
	apply_stack_changed(applying, name);
	if (team)
		warn_of_excess(applying, team);
}
