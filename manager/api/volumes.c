#include "store/state/volumes.h"

#include "manager/api/api.h"
#include "proto/base/text.h"
#include "proto/messages/views.h"

static void show(struct call *call, const struct state *state, const struct volume *volume, bool is_in_use)
{
	const struct node_info *node = state_node(state, volume->node);
	const char *use = volume->is_erasing    ? "removing"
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

/* Fills a set of ids, in one pass over the tasks of the nodes that have those volumes. */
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
		is_node |= text_equal(query->node, volume->node_name); /* one that was removed */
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
		show(call, manager->state, *volume, id_set_has(&in_use, (*volume)->id));
	call_reply(call, NULL);
}
