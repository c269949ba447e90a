/* Records which team a volume or an event belongs to. Without teams it changes nothing. */
#include <string.h>

#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/model/grants.h"
#include "store/apply/apply.h"
#include "store/state/documents.h"
#include "store/state/networks.h"
#include "store/state/ownership.h"
#include "store/state/teams.h"

static char *copy_of(const char *team)
{
	return team ? xstrdup(team) : NULL;
}

/* A name has one owner on all nodes. A team that was only granted the name does not come to own it by being first. */
char *apply_new_volume_team(const struct state *state, const char *name, const char *maker)
{
	const struct volume *namesake = objects_named(&state->volumes, name);
	const struct team_info *team = state_team_named(state, maker);
	if (namesake)
		return copy_of(namesake->team);
	if (!team || !team_is_granted(&team->team, "volume", name))
		return copy_of(maker);
	const struct stack_record *stack = stack_by_prefix(state, name);
	return stack ? copy_of(stack_owner(state, stack->name)) : NULL;
}

static bool is_used_only_by(const struct state *state, const struct volume *volume, const struct stack_record *stack)
{
	ARRAY_EACH(holder, &volume->holders) {
		const struct service_info *info = state_service_named(state, holder->service);
		if (info ? !text_equal(info->service.stack, stack->name)
			 : stack_by_prefix(state, holder->service) != stack)
			return false;
	}
	return volume->holders.count > 0 || stack_by_prefix(state, volume->name) == stack;
}

void apply_hand_over_volumes(struct applying *applying, const struct stack_record *stack, const char *team)
{
	struct state *state = applying->state;
	/* A deployer must not inherit the data that another team's stack of the same name has left. */
	if (applying->deployer)
		return;
	AUTO(name_index_clear) struct name_index shared = { 0 };
	OBJECTS_EACH(volume, volume, &state->volumes)
		if (!is_used_only_by(state, volume, stack))
			name_index_add(&shared, volume->name, volume, 0);
	OBJECTS_EACH(volume, volume, &state->volumes) {
		if (!name_index_links(&shared, volume->name) && text_equal(volume->team, stack->team)) {
			free(volume->team);
			volume->team = copy_of(team);
		}
	}
}

void apply_disown(struct state *state, const char *team)
{
	OBJECTS_EACH(volume, volume, &state->volumes)
		if (text_equal(volume->team, team))
			free(TAKE(volume->team));
	OBJECTS_EACH(stack_record, stack, &state->stacks)
		if (text_equal(stack->last_team, team))
			free(TAKE(stack->last_team));
	ARRAY_EACH(event, &state->events)
		if (text_equal(event->team, team))
			free(TAKE(event->team));
}

/* A task's name is its service's, a dot, and its slot or node. Each of those may have dots of its own. */
static const char *owner_of_task(const struct state *state, const char *name)
{
	AUTO_FREE char *front = xstrdup(name);
	for (char *dot; (dot = strrchr(front, '.'));) {
		*dot = '\0';
		if (state_service_named(state, front))
			return state_service_named(state, front)->service.team;
	}
	return NULL;
}

static const char *owner_of(const struct state *state, const char *kind, const char *name)
{
	int document_kind;
	struct error ignored;
	if (text_equal(kind, "service") || text_equal(kind, EVENT_OF_RUN) || text_equal(kind, "task")) {
		const struct service_info *info = state_service_named(state, name);
		return info ? info->service.team : text_equal(kind, "task") ? owner_of_task(state, name) : NULL;
	}
	if (text_equal(kind, "volume")) {
		const struct volume *volume = objects_named(&state->volumes, name);
		return volume ? volume->team : NULL;
	}
	if (text_equal(kind, "network")) {
		const struct network *network = state_network_named(state, name);
		return network ? stack_owner(state, network->stack) : NULL;
	}
	if (text_equal(kind, "stack"))
		return stack_owner(state, name);
	if (text_equal(kind, "team"))
		return state_team_named(state, name) ? name : NULL;
	if (enum_parse(document_kind_names, kind, &document_kind, &ignored) < 0)
		return NULL;
	const struct document *document = state_document_named(state, document_kind, name);
	return document ? stack_owner(state, document->stack) : NULL;
}

char *apply_event_team(const struct state *state, const char *kind, const char *name)
{
	return state->teams ? copy_of(owner_of(state, kind, name)) : NULL;
}

void apply_note_removal(struct applying *applying, const struct object *object)
{
	struct team_info *team = state_team_named(applying->state, stack_owner(applying->state, object->stack));
	if (team)
		name_index_add(&applying->owners_of_removed, id_text(object->id).text, team, 0);
}

void apply_own_removal_event(struct applying *applying, struct event *event)
{
	const struct team_info *team = name_index_first(&applying->owners_of_removed, id_text(event->id).text);
	if (team)
		text_replace(&event->team, team->team.name);
}
