#include "store/state/lookup.h"

#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "store/state/documents.h"
#include "store/state/references.h"
#include "store/state/teams.h"

struct search {
	const char *kind;
	const char *wanted;
	void *found;
	size_t matches;
	struct suggestion suggestion;
};

static struct search search_for(const char *kind, const char *wanted, void *named)
{
	return (struct search){ .kind = kind,
				.wanted = wanted,
				.found = named,
				.matches = named != NULL,
				.suggestion = { .word = wanted } };
}

static void consider(struct search *search, void *object, uint64_t id, const char *name)
{
	if (id_has_prefix(id, search->wanted)) {
		search->found = object;
		search->matches++;
	}
	if (name)
		suggestion_offer(&search->suggestion, name);
}

static int conclude(const struct search *search, void *ret, struct error *err)
{
	if (search->matches > 1)
		return error_set(err, -EINVAL, "\"%.80s\" begins the ids of %zu %ss; give more of it", search->wanted,
				 search->matches, search->kind);
	if (search->matches == 0 && suggestion_is_close(&search->suggestion))
		return error_set(err, -ENOENT, "there is no %s \"%.130s\"; did you mean %s?", search->kind,
				 search->wanted, search->suggestion.best);
	if (search->matches == 0)
		return error_set(err, -ENOENT, "there is no %s \"%.130s\"", search->kind, search->wanted);
	*(void **)ret = search->found;
	return 0;
}

/* Whether to try the text as the start of each id. A whole id is found through its table instead. */
static bool is_short_id(const char *text)
{
	return id_may_begin_with(text) && !id_parse(text, &(uint64_t){ 0 });
}

/* 0, which nothing has, unless the text is a whole id. */
static uint64_t whole_id(const char *text)
{
	uint64_t id = 0;
	id_parse(text, &id);
	return id;
}

int resolve_service(const struct state *state, const char *name, struct service_info **ret, struct error *err)
{
	struct service_info *exact = state_service_named(state, name) ?: state_service(state, whole_id(name));
	struct search search = search_for("service", name, exact && !exact->service.removed ? exact : NULL);
	if (!search.found && is_short_id(name))
		TABLE_EACH(service, state->services)
			if (!service->service.removed)
				consider(&search, service, service->service.id, NULL);
	return conclude(&search, ret, err);
}

int lookup_service(const struct state *state, const char *name, struct service_info **ret, struct error *err)
{
	int r = resolve_service(state, name, ret, err);
	if (r != -ENOENT)
		return r;
	struct search search = search_for("service", name, NULL);
	TABLE_EACH(service, state->services)
		if (!service->service.removed)
			suggestion_offer(&search.suggestion, service->service.name);
	return conclude(&search, ret, err);
}

int resolve_node(const struct state *state, const char *name, struct node_info **ret, struct error *err)
{
	struct search search =
		search_for("node", name, state_node_named(state, name) ?: state_node(state, whole_id(name)));
	if (!search.found && is_short_id(name))
		TABLE_EACH(node, state->nodes)
			consider(&search, node, node->node.id, NULL);
	return conclude(&search, ret, err);
}

int lookup_node(const struct state *state, const char *name, struct node_info **ret, struct error *err)
{
	int r = resolve_node(state, name, ret, err);
	if (r != -ENOENT)
		return r;
	struct search search = search_for("node", name, NULL);
	TABLE_EACH(node, state->nodes)
		suggestion_offer(&search.suggestion, node->node.name);
	return conclude(&search, ret, err);
}

int lookup_manager(const struct state *state, const char *name, struct manager_record **ret, struct error *err)
{
	struct search search = search_for("manager", name, NULL);
	ARRAY_EACH(manager, &state->managers) {
		if (text_equal(manager->name, name)) {
			*ret = manager;
			return 0;
		}
		consider(&search, manager, manager->id, manager->name);
	}
	return conclude(&search, ret, err);
}

int lookup_context(const struct state *state, const char *name, struct context **ret, struct error *err)
{
	struct search search = search_for("context", name, objects_named(&state->contexts, name));
	if (!search.found)
		OBJECTS_EACH(context, context, &state->contexts)
			consider(&search, context, context->id, context->name);
	return conclude(&search, ret, err);
}

int lookup_team(const struct state *state, const char *name, struct team_info **ret, struct error *err)
{
	/* A short name such as "b" may begin an id, and a mistyped one must not charge another team. */
	uint64_t id = 0;
	struct search search = search_for("team", name, state_team_named(state, name));
	if (!search.found)
		TABLE_EACH(team, state->teams) {
			if (id_parse(name, &id) && id == team->team.id)
				consider(&search, team, id, NULL);
			suggestion_offer(&search.suggestion, team->team.name);
		}
	return conclude(&search, ret, err);
}

static bool is_newest(const struct state *state, int kind, const struct document *document)
{
	return document && state_document_named(state, kind, document->name) == document;
}

int resolve_document(const struct state *state, int kind, const char *name, struct document **ret, struct error *err)
{
	struct document *exact = state_document_named(state, kind, name) ?: state_document(state, whole_id(name));
	struct search search =
		search_for(enum_name(document_kind_names, kind), name, is_newest(state, kind, exact) ? exact : NULL);
	if (!search.found && is_short_id(name))
		OBJECTS_EACH(document, document, &state->documents)
			if (id_has_prefix(document->id, name) && is_newest(state, kind, document))
				consider(&search, document, document->id, NULL);
	return conclude(&search, ret, err);
}

int lookup_document(const struct state *state, int kind, const char *name, struct document **ret, struct error *err)
{
	int r = resolve_document(state, kind, name, ret, err);
	if (r != -ENOENT)
		return r;
	struct search search = search_for(enum_name(document_kind_names, kind), name, NULL);
	OBJECTS_EACH(document, document, &state->documents)
		if (is_newest(state, kind, document))
			suggestion_offer(&search.suggestion, document->name);
	return conclude(&search, ret, err);
}

struct task_info *newest_in_slot(const struct service_info *service, uint32_t slot, uint64_t pinned_node)
{
	struct task_info *newest = NULL;
	SERVICE_TASKS_EACH(task, service)
		if (task->task.slot == slot && task->task.pinned_node == pinned_node &&
		    (!newest || task_is_active(&task->task) || !task_is_active(&newest->task)))
			newest = task;
	return newest;
}

static struct task_info *task_named(const struct state *state, const char *name)
{
	/* Names of services and nodes may have dots of their own. */
	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		AUTO_FREE char *service_name = xstrndup(name, (size_t)(dot - name));
		const struct service_info *service = state_service_named(state, service_name);
		const struct node_info *node = state_node_named(state, dot + 1);
		uint32_t slot;
		struct error ignored;
		if (service && mode_is_global(service->service.mode) && node)
			return newest_in_slot(service, 0, node->node.id);
		if (service && count_parse(dot + 1, 1, UINT32_MAX, &slot, &ignored) == 0)
			return newest_in_slot(service, slot, 0);
	}
	return NULL;
}

int lookup_task(const struct state *state, const char *name, struct task_info **ret, struct error *err)
{
	uint64_t id;
	struct search search =
		search_for("task", name, id_parse(name, &id) ? state_task(state, id) : task_named(state, name));
	if (!search.found && is_short_id(name))
		search.matches = task_index_find_prefix(&state->tasks, name, (struct task_info **)&search.found);
	return conclude(&search, ret, err);
}

int lookup_stack(const struct state *state, const char *name, struct error *err)
{
	const struct stack_record *record = state_stack_named(state, name);
	/* Cluster version 1 has no records of stacks, and knows one only by its services. */
	if ((record && !record->removed) || references_to(state, REFERS_TO_STACK, name))
		return 0;
	struct search search = search_for("stack", name, NULL);
	TABLE_EACH(service, state->services)
		if (!service->service.removed && service->service.stack)
			suggestion_offer(&search.suggestion, service->service.stack);
	OBJECTS_EACH(stack_record, stack, &state->stacks)
		if (!stack->removed)
			suggestion_offer(&search.suggestion, stack->name);
	return conclude(&search, &search.found, err);
}

int tasks_compare_order(const void *left, const void *right)
{
	const struct task_info *a = *(const struct task_info *const *)left,
			       *b = *(const struct task_info *const *)right;
	return COMPARE(a->service->order, b->service->order) ?: COMPARE((uint64_t)a->order, (uint64_t)b->order);
}
