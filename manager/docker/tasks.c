/* Lists and inspects tasks. A listing walks them with a cursor, so that no step of it grows with their number. */
#include "manager/docker/cursors.h"
#include "manager/docker/filters.h"
#include "manager/docker/nodes.h"
#include "manager/docker/routes.h"
#include "manager/docker/services.h"
#include "manager/docker/spec/write.h"
#include "manager/docker/task_json.h"
#include "manager/orchestrator/slots.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "store/state/lookup.h"

struct listing {
	filter_array filters;
	id_array services, nodes; /* those that the filters name, sorted; none is any */
	size_t services_done;     /* of those that are named */
	struct cursor among_services, among_tasks;
	struct service_ref service; /* whose tasks are being walked, or none */
};

static void listing_free(void *data)
{
	struct listing *listing = data;
	filters_clear(&listing->filters);
	array_clear(&listing->services);
	array_clear(&listing->nodes);
	free(listing);
}

/* A task's name is SERVICE.SLOT.ID, or SERVICE.NODE.ID in a global service. */
static bool has_wanted_name(const filter_array *filters, const struct task_info *info)
{
	if (!filters_values(filters, "name"))
		return true;
	const struct task *task = &info->task;
	const char *service = info->service->service.name;
	AUTO_FREE char *name =
		task->slot > 0
			? xasprintf("%s.%u.%s", service, docker_task_slot(info), id_text(task->id).text)
			: xasprintf("%s.%s.%s", service, id_text(task->pinned_node).text, id_text(task->id).text);
	return filters_match_prefix(filters, "name", name);
}

/* A change that needs no restart carries tasks over to the new version, so they are up to date too. */
static bool is_wanted(const struct listing *listing, const struct task_info *info)
{
	const filter_array *filters = &listing->filters;
	if (filters->count == 0)
		return true;
	return (listing->nodes.count == 0 || id_set_has(&listing->nodes, docker_task_node(&info->task))) &&
	       filters_match(filters, "desired-state", docker_desired_state(info)) &&
	       filters_match_id(filters, "id", info->task.id) &&
	       (!filters_values(filters, "_up-to-date") || task_is_current(info)) && has_wanted_name(filters, info);
}

static bool has_wanted_tasks(const filter_array *filters, const struct service *service)
{
	if (filters->count == 0)
		return !service->origin;
	return !service->origin && filters_match(filters, "runtime", "container") &&
	       filters_match_labels(filters, "label", version_service_labels(service_current(service)), service->stack);
}

static bool enter_next_service(struct listing *listing, const struct state *state)
{
	bool takes_all = listing->services.count == 0;
	if (takes_all ? listing->among_services.is_done : listing->services_done == listing->services.count)
		return false;
	const struct service_info *info =
		takes_all ? cursor_next_service(&listing->among_services, state)
			  : state_service(state, listing->services.items[listing->services_done++]);
	listing->service =
		service_ref_to(state, info && has_wanted_tasks(&listing->filters, &info->service) ? info : NULL);
	listing->among_tasks = (struct cursor){ 0 };
	return true;
}

/* Moves to the next task, or else to the next service, for which `*ret` is NULL. Returns false at the end. */
static bool take_step(struct listing *listing, const struct state *state, const struct task_info **ret)
{
	const struct service_info *service = service_ref_follow(&listing->service, state);
	*ret = service ? cursor_next_task(&listing->among_tasks, state, service) : NULL;
	return *ret || enter_next_service(listing, state);
}

static bool emit_next(struct docker_exchange *exchange)
{
	const struct task_info *task;
	bool has_more = take_step(exchange->data, exchange->manager->state, &task);
	if (task && team_owns_service(docker_team(exchange), &task->service->service) &&
	    is_wanted(exchange->data, task))
		emit_listed_task(exchange, task);
	return has_more;
}

static int select_service(struct listing *listing, const struct docker_exchange *exchange, const char *name,
			  struct error *err)
{
	struct service_info *info;
	int r = docker_service_find(exchange, name, &info, err);
	if (r == 0)
		ARRAY_PUSH(&listing->services, info->service.id);
	return r;
}

/* A manager is listed as a node too. It has tasks only if an agent has its name. */
static int select_node(struct listing *listing, const struct state *state, const char *name, struct error *err)
{
	struct node_info *node = NULL;
	struct manager_record *manager = NULL;
	int r = resolve_node(state, name, &node, err);
	if (r == -ENOENT && lookup_manager(state, name, &manager, err) < 0)
		return error_set(err, -ENOENT, "node %.200s not found", name);
	if (!node && !manager)
		return r;
	ARRAY_PUSH(&listing->nodes, node ? node->node.id : docker_node_of_manager(state, manager));
	return 0;
}

/* Looks up one name a turn, since the start of an id is compared with every id, and a filter may have thousands. */
static void select_next(struct docker_exchange *exchange)
{
	const struct state *state = exchange->manager->state;
	struct listing *listing = exchange->data;
	const string_array *services = filters_values(&listing->filters, "service"),
			   *nodes = filters_values(&listing->filters, "node");
	struct error err;
	int r;
	if (services && listing->services.count < services->count) {
		r = select_service(listing, exchange, services->items[listing->services.count], &err);
	} else if (nodes && listing->nodes.count < nodes->count) {
		r = select_node(listing, state, nodes->items[listing->nodes.count], &err);
	} else {
		id_array_make_set(&listing->services);
		id_array_make_set(&listing->nodes);
		docker_list_by_steps(exchange, emit_next);
		return;
	}
	if (!docker_failed(exchange, r, &err))
		docker_continue(exchange, select_next);
}

/* Docker takes the name of any of its states, in any case. */
static int normalize_states(const filter_array *filters, struct error *err)
{
	AUTO(string_array_clear) string_array known = { 0 };
	text_split("new pending assigned accepted preparing ready starting running complete shutdown failed rejected "
		   "remove orphaned",
		   " ", &known);
	const string_array *states = filters_values(filters, "desired-state");
	for (size_t i = 0; states && i < states->count; i++) {
		text_to_lower(states->items[i]);
		if (!text_listed(&known, states->items[i]))
			return error_set(err, -EINVAL, "Invalid desired-state filter: '%.80s'", states->items[i]);
	}
	return 0;
}

void docker_task_list(struct docker_exchange *exchange)
{
	static const char keys[] = "_up-to-date desired-state id label name node runtime service";
	struct listing *listing = exchange->data = NEW(struct listing);
	exchange->free_data = listing_free;
	filter_array *filters = &listing->filters;
	struct error err;
	int r = filters_parse(docker_argument(exchange, "filters"), keys, filters, &err);
	if (!docker_failed(exchange, r ?: normalize_states(filters, &err), &err))
		select_next(exchange);
}

const struct task_info *docker_named_task(struct docker_exchange *exchange)
{
	const struct state *state = exchange->manager->state;
	const char *dot = strrchr(exchange->name, '.');
	struct task_info *info = NULL;
	uint64_t id;
	if (id_parse(dot ? dot + 1 : exchange->name, &id)) {
		info = state_task(state, id);
	} else if (id_may_begin_with(exchange->name)) {
		if (task_index_find_prefix(&state->tasks, exchange->name, &info) > 1) {
			docker_fail(exchange, HTTP_BAD_REQUEST, "task %s is ambiguous; give more of its id",
				    exchange->name);
			return NULL;
		}
		/* A one-off's task is in no listing, so only its whole id finds it. */
		if (info && info->service->service.origin)
			info = NULL;
	}
	struct error err;
	int r = info ? team_check_task(docker_team(exchange), info, &err) : -ENOENT;
	return docker_lookup_failed(exchange, "task", r, &err) ? NULL : info;
}

void docker_task_inspect(struct docker_exchange *exchange)
{
	const struct task_info *task = docker_named_task(exchange);
	if (!task)
		return;
	emit_task(exchange, task);
	docker_reply(exchange, HTTP_OK);
}
