#include "manager/api/listings.h"

#include "manager/api/api.h"
#include "manager/api/readings.h"
#include "manager/views/progress.h"
#include "manager/views/views.h"

#include "proto/base/text.h"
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

void services_sort(service_array *services)
{
	ARRAY_SORT(services, compare_services);
}

int select_services(const struct state *state, const string_array *names, const char *stack, service_array *ret,
		    struct error *err)
{
	ARRAY_EACH(name, names) {
		int r = lookup_service(state, *name, ARRAY_ADD(ret), err);
		if (r < 0)
			return r;
	}
	if (names->count > 0)
		return 0;
	TABLE_EACH(service, state->services)
		if (!stack || text_equal(stack, service->service.stack))
			ARRAY_PUSH(ret, service);
	services_sort(ret);
	return stack ? lookup_stack(state, stack, err) : 0;
}

void handle_service_list(struct manager *manager, struct call *call)
{
	const struct query *query = call->request;
	AUTO_ARRAY service_array services = { 0 };
	struct error err;
	if (api_failed(call, select_services(manager->state, &query->names, query->stack, &services, &err), &err))
		return;
	ARRAY_EACH(info, &services) {
		const struct service *service = &(*info)->service;
		const struct service_version *current = service_current(service);
		if (!service->removed)
			call_item(call, &(struct service_view){ .id = service->id,
								.name = service->name,
								.stack = service->stack,
								.mode = service->mode,
								.replicas = service_wanted(manager->state, *info),
								.running = (*info)->serving,
								.version = current->number,
								.ports = current->spec.ports,
								.completed = service_completed(*info),
								.update = service->rollout,
								.updated_ms = current->created_ms,
								.spec = current->spec });
	}
	call_reply(call, NULL);
}

/* `readings` may be NULL. */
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
			view.usage = (struct resources *)readings_find(readings, view.id); /* borrowed */
		call_item(call, &view);
	}
	call_reply(call, NULL);
}

void handle_node_list(struct manager *manager, struct call *call)
{
	readings_gather(manager, call, &(struct usage_request){ .of_nodes = true }, list_nodes);
}

void handle_node_inspect(struct manager *manager, struct call *call)
{
	list_nodes(manager, call, NULL);
}

void handle_event_list(struct manager *manager, struct call *call)
{
	const struct event_request *request = call->request;
	ARRAY_EACH(event, &manager->state->events)
		if (event->number > request->after && event->time_ms >= request->since_ms)
			call_item(call, event);
	call_reply(call, NULL);
}
