/* Updates a node, and tells a caller that does not wait for the drain what will stay. */
#include "manager/api/api.h"
#include "manager/views/pinned.h"

static void reply_with_pinned(struct manager *manager, struct call *call, const struct outcome *outcome)
{
	AUTO(string_array_clear) string_array obstacles = { 0 };
	ARRAY_EACH(change, &outcome->changes) {
		const struct node_info *node = state_node(manager->state, change->id);
		char *pinned = node ? pinned_explain(manager->state, node, &(uint32_t){ 0 }) : NULL;
		if (pinned)
			ARRAY_PUSH(&obstacles, pinned);
	}
	struct outcome reply = *outcome;
	reply.obstacles = obstacles;
	call_reply(call, &reply);
}

void handle_node_update(struct manager *manager, struct call *call)
{
	api_submit(manager, call, OP_NODE_UPDATE, call->request, reply_with_pinned);
}
