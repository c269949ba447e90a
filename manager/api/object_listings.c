/* Lists secrets, configs, networks and volumes. */
#include "manager/api/api.h"
#include "proto/base/text.h"
#include "proto/messages/views.h"
#include "store/state/documents.h"
#include "store/state/lookup.h"
#include "store/state/networks.h"
#include "store/state/references.h"
#include "store/state/volumes.h"

static void send_document(struct manager *manager, struct call *call, const struct document *document,
			  bool with_content)
{
	AUTO_ARRAY string_array users = { 0 };
	for (const struct name_link *link = references_to(manager->state, document->kind, document->name); link;
	     link = link->next)
		ARRAY_PUSH(&users, ((const struct service_info *)link->item)->service.name);
	const char *content = (const char *)document->content.data ?: "";
	bool is_shown =
		with_content && document->kind == DOCUMENT_CONFIG && text_is_utf8(content, document->content.size);
	AUTO_FREE char *text = is_shown ? xstrndup(content, document->content.size) : NULL;
	call_item(call, &(struct document_view){ .id = document->id,
						 .name = document->name,
						 .stack = document->stack,
						 .version = document->version,
						 .created_ms = document->created_ms,
						 .size = document->size,
						 .services = users,
						 .content = text,
						 .labels = document->labels });
}

static int compare_documents(const void *a, const void *b)
{
	return strverscmp((*(const struct document *const *)a)->name, (*(const struct document *const *)b)->name);
}

void handle_document_list(struct manager *manager, struct call *call)
{
	const struct document_request *request = call->request;
	const struct state *state = manager->state;
	AUTO_ARRAY ARRAY(struct document *) found = { 0 };
	struct error err;
	ARRAY_EACH(name, &request->names)
		if (api_failed(call, lookup_document(state, request->kind, *name, ARRAY_ADD(&found), &err), &err))
			return;
	if (request->names.count == 0) {
		OBJECTS_EACH(document, document, &state->documents)
			if (state_document_named(state, request->kind, document->name) == document)
				ARRAY_PUSH(&found, document);
		ARRAY_SORT(&found, compare_documents);
	}
	ARRAY_EACH(document, &found)
		send_document(manager, call, *document, request->names.count > 0);
	call_reply(call, NULL);
}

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
					    .mtu = network->mtu,
					    .labels = network->labels,
					    .created_ms = network->created_ms,
					    .addresses_used = leases_count(&state->leases, network->id),
					    .addresses_free = network_free_addresses(state, network),
					    .virtual_ips = leases_count_virtual_ips(&state->leases, network->id) });
	const struct network_leases *on_network = with_tasks ? leases_on(&state->leases, network->id) : NULL;
	for (const struct lease *lease = on_network ? on_network->leases : NULL; lease; lease = lease->next)
		if (lease->task)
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

static void send_volume(struct call *call, const struct state *state, const struct volume *volume, bool is_in_use)
{
	const struct node_info *node = state_node(state, volume->node);
	const char *use = volume->erasures > 0  ? "removing"
			  : volume->is_released ? "released"
			  : is_in_use           ? "in-use"
			  : volume->has_data    ? "kept"
						: "new";
	SCOPED(volume_view, view);
	view = (struct volume_view){ .name = xstrdup(volume->name),
				     .node = xstrdup(volume->node_name),
				     .state = xstrdup(use),
				     .node_state =
					     xstrdup(node ? enum_name(node_state_names, node->node.state) : "removed"),
				     .created_ms = volume->created_ms };
	ARRAY_EACH(holder, &volume->holders)
		ARRAY_PUSH(&view.slots, holder->slot > 0 ? xasprintf("%s.%u", holder->service, holder->slot)
							 : xasprintf("%s.%s", holder->service, volume->node_name));
	call_item(call, &view);
}

/* Finds the ids of those volumes that are mounted, in one pass over the tasks of their nodes. */
static void find_volumes_in_use(const struct state *state, const volume_list *volumes, id_array *ret)
{
	AUTO_ARRAY id_array nodes = { 0 };
	ARRAY_EACH(volume, volumes)
		if (state_node(state, (*volume)->node))
			ARRAY_PUSH(&nodes, (*volume)->node);
	id_array_make_set(&nodes);
	AUTO_ARRAY volume_list mounted = { 0 };
	ARRAY_EACH(node, &nodes)
		volumes_in_use_on(state, state_node(state, *node), &mounted);
	ARRAY_EACH(volume, &mounted)
		ARRAY_PUSH(ret, (*volume)->id);
	id_array_make_set(ret);
}

void handle_volume_list(struct manager *manager, struct call *call)
{
	const struct query *query = call->request;
	const struct object_table *all = &manager->state->volumes;
	bool is_node = text_is_empty(query->node) || state_node_named(manager->state, query->node);
	OBJECTS_EACH(volume, volume, all)
		is_node |= text_equal(query->node, volume->node_name); /* a removed node may still have volumes */
	if (!is_node) {
		call_fail(call, -ENOENT, "there is no node \"%.80s\"", query->node);
		return;
	}
	ARRAY_EACH(name, &query->names) {
		if (!objects_named(all, *name)) {
			call_fail(call, -ENOENT, "there is no volume %.80s", *name);
			return;
		}
	}
	AUTO_ARRAY volume_list chosen = { 0 };
	OBJECTS_EACH(volume, volume, all)
		if ((query->names.count == 0 || text_listed(&query->names, volume->name)) &&
		    (text_is_empty(query->node) || text_equal(query->node, volume->node_name)))
			ARRAY_PUSH(&chosen, volume);
	AUTO_ARRAY id_array in_use = { 0 };
	find_volumes_in_use(manager->state, &chosen, &in_use);
	ARRAY_EACH(volume, &chosen)
		send_volume(call, manager->state, *volume, id_set_has(&in_use, (*volume)->id));
	call_reply(call, NULL);
}
