/* Lists services, stacks, nodes and events. */
#include "manager/api/listings.h"

#include "manager/api/api.h"
#include "manager/api/deployers.h"
#include "manager/api/readings.h"
#include "manager/views/progress.h"
#include "manager/views/views.h"
#include "proto/base/text.h"
#include "proto/messages/stack_totals.h"
#include "store/state/lookup.h"

typedef ARRAY(struct node_info *) node_array;

static int compare_services(const void *a, const void *b)
{
	return strverscmp((*(struct service_info *const *)a)->service.name,
			  (*(struct service_info *const *)b)->service.name);
}

static int compare_nodes(const void *a, const void *b)
{
	return strverscmp((*(struct node_info *const *)a)->node.name, (*(struct node_info *const *)b)->node.name);
}

void services_sort(service_list *services)
{
	ARRAY_SORT(services, compare_services);
}

int select_services(const struct state *state, const struct team *team, const string_array *names, const char *stack,
		    service_list *ret, struct error *err)
{
	ARRAY_EACH(name, names) {
		struct service_info **found = ARRAY_ADD(ret);
		int r = lookup_service(state, *name, found, err) ?: team_check_service(team, *found, err);
		if (r < 0)
			return r;
	}
	if (names->count > 0)
		return 0;
	TABLE_EACH(service, state->services)
		if ((!stack || text_equal(stack, service->service.stack)) && team_owns_service(team, &service->service))
			ARRAY_PUSH(ret, service);
	services_sort(ret);
	return stack ? lookup_stack(state, stack, err) ?: team_check_stack(state, team, stack, err) : 0;
}

void handle_service_list(struct manager *manager, struct call *call)
{
	const struct query *query = call->request;
	AUTO_ARRAY service_list services = { 0 };
	struct error err;
	if (api_failed(call,
		       select_services(manager->state, api_team(manager, call), &query->names, query->stack, &services,
				       &err),
		       &err))
		return;
	ARRAY_EACH(info, &services) {
		if (query->names.count == 0 && !service_is_listed(&(*info)->service))
			continue;
		struct service_view view = view_service(manager->state, *info);
		if (call->method == METHOD_SERVICE_INSPECT)
			view_virtual_ips(manager->state, *info, &view.virtual_ips);
		call_item(call, &view);
		view_virtual_ips_clear(&view.virtual_ips);
	}
	call_reply(call, NULL);
}

/* Whether `stack rm` has secrets, configs or networks of the stack to remove. */
static bool owns_more_than_services(const struct state *state, const struct stack_record *stack)
{
	return !stack->removed && (name_index_first(&state->stack_documents, stack->name) ||
				   name_index_first(&state->stack_networks, stack->name));
}

void handle_stack_list(struct manager *manager, struct call *call)
{
	const struct state *state = manager->state;
	AUTO_ARRAY service_list services = { 0 };
	const struct team *team = api_team(manager, call);
	AUTO(stack_totals_clear) struct stack_total *totals = NULL;
	struct error err;
	if (api_failed(call, select_services(state, team, &(string_array){ 0 }, NULL, &services, &err), &err))
		return;
	ARRAY_EACH(info, &services)
		if (service_is_listed(&(*info)->service))
			stack_totals_add(&totals, &(struct stack_view){ .name = (*info)->service.stack,
									.services = 1,
									.replicas = service_wanted(state, *info),
									.running = (*info)->serving });
	OBJECTS_EACH(stack_record, stack, &state->stacks)
		if (owns_more_than_services(state, stack) && team_owns_stack(state, team, stack->name))
			stack_totals_add(&totals, &(struct stack_view){ .name = stack->name });
	TABLE_EACH(total, totals)
		call_item(call, &total->view);
	call_reply(call, NULL);
}

/* `readings` is NULL if nothing had to be gathered. */
static void list_nodes(struct manager *manager, struct call *call, const struct readings *readings)
{
	const struct query *query = call->request;
	AUTO_ARRAY node_array nodes = { 0 };
	struct error err;
	ARRAY_EACH(name, &query->names)
		if (api_failed(call, lookup_node(manager->state, *name, ARRAY_ADD(&nodes), &err), &err))
			return;
	if (query->names.count == 0) {
		TABLE_EACH(node, manager->state->nodes)
			ARRAY_PUSH(&nodes, node);
		ARRAY_SORT(&nodes, compare_nodes);
	}
	ARRAY_EACH(node, &nodes) {
		SCOPED(node_view, view);
		view_node(manager->state, *node, &view);
		if (readings && view.state == NODE_READY)
			view.usage = (struct resources *)readings_usage(readings, view.id);
		if (readings && !view.release && readings_release(readings, view.id))
			view.release = xstrdup(readings_release(readings, view.id));
		call_item(call, &view);
		view.usage = NULL; /* it was borrowed */
	}
	call_reply(call, NULL);
}

/* The first cluster version does not record nodes' releases, so they are asked of the managers that have the sessions.
 */
static bool records_releases(const struct manager *manager)
{
	return cluster_is_at(manager->state, CLUSTER_1_1);
}

void handle_node_list(struct manager *manager, struct call *call)
{
	struct usage_request request = { .of_nodes = true, .with_releases = !records_releases(manager) };
	readings_gather(manager, call, &request, list_nodes);
}

void handle_node_inspect(struct manager *manager, struct call *call)
{
	if (records_releases(manager))
		list_nodes(manager, call, NULL);
	else
		readings_gather(manager, call, &(struct usage_request){ .with_releases = true }, list_nodes);
}

void handle_event_list(struct manager *manager, struct call *call)
{
	const struct event_request *request = call->request;
	const struct team *team = api_team(manager, call);
	ARRAY_EACH(event, &manager->state->events)
		if (event->number > request->after && event->time_ms >= request->since_ms &&
		    team_sees_event(team, event))
			call_item(call, event);
	call_reply(call, NULL);
}
