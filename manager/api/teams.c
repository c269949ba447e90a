/* Creates, changes and lists teams. */
#include "store/state/teams.h"
#include "manager/api/api.h"
#include "manager/api/deployers.h"
#include "proto/base/text.h"
#include "proto/messages/views.h"
#include "store/state/lookup.h"
#include "store/state/references.h"

static char *warn_of_unknown_key(const char *key, const amount_array *offered)
{
	static const char *const built_in[] = { QUOTA_CPUS, QUOTA_MEMORY, QUOTA_EXCLUSIVE_CPUS, QUOTA_TASKS };
	struct suggestion suggestion = { .word = key };
	for (size_t i = 0; i < COUNT_OF(built_in); i++)
		suggestion_offer(&suggestion, built_in[i]);
	ARRAY_EACH(amount, offered)
		suggestion_offer(&suggestion, amount->key);
	return suggestion_is_close(&suggestion) ? xasprintf("no node offers %s; did you mean %s?", key, suggestion.best)
						: xasprintf("no node offers %s", key);
}

/* A key that no node offers is allowed, since its nodes may join later. But a misspelt one would bound nothing. */
static void reply_with_warnings(struct manager *manager, struct call *call, const struct outcome *outcome)
{
	const struct team_put *put = call->request;
	SCOPED(outcome, reply);
	schema_copy(&outcome_schema, &reply, outcome);
	AUTO(amounts_clear) amount_array offered = { 0 };
	TABLE_EACH(node, manager->state->nodes)
		amounts_add_offered(&offered, node);
	ARRAY_EACH(bound, &put->quota)
		if (!quota_key_is_built_in(bound->key) && amounts_total(&offered, bound->key) == 0)
			ARRAY_PUSH(&reply.warnings, warn_of_unknown_key(bound->key, &offered));
	call_reply(call, &reply);
}

void handle_team_put(struct manager *manager, struct call *call)
{
	api_submit(manager, call, OP_TEAM_PUT, call->request, reply_with_warnings);
}

static int compare_teams(const void *a, const void *b)
{
	return strverscmp((*(struct team_info *const *)a)->team.name, (*(struct team_info *const *)b)->team.name);
}

static void send_team(const struct state *state, struct call *call, const struct team_info *info)
{
	AUTO(amounts_clear) amount_array used = team_use(info);
	AUTO_ARRAY string_array stacks = { 0 };
	OBJECTS_EACH(stack_record, stack, &state->stacks)
		if (stack->team && text_equal(stack->team, info->team.name))
			ARRAY_PUSH(&stacks, stack->name);
	uint32_t waiting = 0;
	ARRAY_EACH(name, &stacks)
		for (const struct name_link *link = references_to(state, REFERS_TO_STACK, *name); link;
		     link = link->next)
			waiting += ((const struct service_info *)link->item)->waiting;
	call_item(call, &(struct team_view){ .id = info->team.id,
					     .name = info->team.name,
					     .stacks = stacks,
					     .waiting = waiting,
					     .quota = info->team.quota,
					     .used = used,
					     .grants = info->team.grants,
					     .priority_limit = info->team.priority_limit,
					     .created_ms = info->team.created_ms,
					     .updated_ms = info->team.updated_ms });
}

void handle_team_list(struct manager *manager, struct call *call)
{
	const struct query *query = call->request;
	AUTO_ARRAY ARRAY(struct team_info *) teams = { 0 };
	struct error err;
	const struct team *own = api_team(manager, call);
	ARRAY_EACH(name, &query->names) {
		struct team_info **named = ARRAY_ADD(&teams);
		int r = lookup_team(manager->state, *name, named, &err);
		if (r == 0 && own && own != &(*named)->team)
			r = error_set(&err, -EACCES, "a deployer sees only its own team, %s", own->name);
		if (api_failed(call, r, &err))
			return;
	}
	if (query->names.count == 0) {
		TABLE_EACH(team, manager->state->teams)
			if (!own || own == &team->team)
				ARRAY_PUSH(&teams, team);
		ARRAY_SORT(&teams, compare_teams);
	}
	ARRAY_EACH(team, &teams)
		send_team(manager->state, call, *team);
	call_reply(call, NULL);
}
