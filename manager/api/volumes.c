#include "store/state/volumes.h"

#include "manager/api/api.h"
#include "proto/base/text.h"
#include "proto/messages/views.h"

static void show(struct call *call, const struct state *state, const struct volume *volume)
{
	const struct node_info *node = state_node(state, volume->node);
	const char *use = volume->is_released          ? "released"
			  : volume_user(state, volume) ? "in-use"
			  : volume->has_data           ? "kept"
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

void handle_volume_list(struct manager *manager, struct call *call)
{
	const struct query *query = call->request;
	const volume_array *all = &manager->state->cluster.volumes;
	bool is_node = text_is_empty(query->node) || state_node_named(manager->state, query->node);
	ARRAY_EACH(volume, all)
		is_node |= text_equal(query->node, volume->node_name); /* one that was removed */
	if (!is_node) {
		call_fail(call, -ENOENT, "there is no node \"%.80s\"", query->node);
		return;
	}
	ARRAY_EACH(name, &query->names) {
		bool is_known = false;
		ARRAY_EACH(volume, all)
			is_known |= text_equal(volume->name, *name);
		if (!is_known) {
			call_fail(call, -ENOENT, "there is no volume %.80s", *name);
			return;
		}
	}
	ARRAY_EACH(volume, all)
		if ((query->names.count == 0 || text_listed(&query->names, volume->name)) &&
		    (text_is_empty(query->node) || text_equal(query->node, volume->node_name)))
			show(call, manager->state, volume);
	call_reply(call, NULL);
}

void handle_volume_erase(struct manager *manager, struct call *call)
{
	struct volume *volume;
	struct error err;
	if (api_failed(call, lookup_volume(manager->state, call->request, &volume, &err), &err))
		return;
	const struct node_info *node = state_node(manager->state, volume->node);
	const struct task_info *user = volume_user(manager->state, volume);
	AUTO_FREE char *task = user ? task_name(user) : NULL;
	if (!node)
		call_reply(call, NULL);
	else if (node->node.state == NODE_DOWN)
		call_fail(call, -ENOENT, "its node %s is down; --force forgets the volume, and leaves the data there",
			  volume->node_name);
	else if (task)
		call_fail(call, -EEXIST, "the volume %s is in use by %s", volume->name, task);
	else
		relay_to_node(manager, call, node, METHOD_ERASE_VOLUME);
}
