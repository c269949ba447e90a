/* The listing of networks. */
#include "store/state/networks.h"
#include "manager/api/api.h"
#include "proto/messages/views.h"

static int compare_networks(const void *a, const void *b)
{
	return strverscmp((*(struct network *const *)a)->name, (*(struct network *const *)b)->name);
}

static int compare_members(const void *a, const void *b)
{
	return strverscmp(((const struct network_member *)a)->task, ((const struct network_member *)b)->task);
}

static void view_network(const struct state *state, const struct network *network, bool with_tasks,
			 struct network_view *ret)
{
	schema_copy(&network_view_schema, ret,
		    &(struct network_view){ .id = network->id,
					    .name = network->name,
					    .stack = network->stack,
					    .subnet = network->subnet,
					    .internal = network->internal,
					    .labels = network->labels,
					    .created_ms = network->created_ms,
					    .addresses_used = leases_count(&state->leases, network->id),
					    .addresses_free = network_free_addresses(state, network) });
	const struct network_leases *on_network = with_tasks ? leases_on(&state->leases, network->id) : NULL;
	for (const struct lease *lease = on_network ? on_network->leases : NULL; lease; lease = lease->next)
		*ARRAY_ADD(&ret->tasks) =
			(struct network_member){ .task = task_name(lease->task),
						 .node = xstrdup(lease->task->node->node.name),
						 .address = xstrdup(ipv4_text((uint32_t)lease->key).text),
						 .serving = task_is_serving(lease->task) };
	ARRAY_SORT(&ret->tasks, compare_members);
}

void handle_network_list(struct manager *manager, struct call *call)
{
	const struct query *query = call->request;
	AUTO_ARRAY ARRAY(struct network *) networks = { 0 };
	struct error err;
	ARRAY_EACH(name, &query->names)
		if (api_failed(call, lookup_network(manager->state, *name, ARRAY_ADD(&networks), &err), &err))
			return;
	if (query->names.count == 0) {
		OBJECTS_EACH(network, network, &manager->state->networks)
			if (!network->removed)
				ARRAY_PUSH(&networks, network);
		ARRAY_SORT(&networks, compare_networks);
	}
	ARRAY_EACH(network, &networks) {
		SCOPED(network_view, view);
		view_network(manager->state, *network, query->names.count > 0, &view);
		call_item(call, &view);
	}
	call_reply(call, NULL);
}
