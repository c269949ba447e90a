/* Updates a node, and tells a caller that does not wait for the drain what will stay. */
#include "manager/api/api.h"
#include "manager/views/pinned.h"

static void reply_with_pinned(struct manager *manager, struct call *call, const struct outcome *outcome)
{
	SCOPED(outcome, reply);
	schema_copy(&outcome_schema, &reply, outcome);
	ARRAY_EACH(change, &outcome->changes) {
		const struct node_info *node = state_node(manager->state, change->id);
		char *pinned = node ? pinned_explain(manager->state, node, &(uint32_t){ 0 }) : NULL;
		if (pinned)
			ARRAY_PUSH(&reply.obstacles, pinned);
	}
	call_reply(call, &reply);
}

void handle_node_update(struct manager *manager, struct call *call)
{
	api_submit(manager, call, OP_NODE_UPDATE, call->request, reply_with_pinned);
}
