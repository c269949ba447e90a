#include "manager/peers/contact.h"

#include "manager/peers/links.h"

enum { RELAY_EVERY_MS = 200, REACHABLE_FOR_MS = 1500 };

void contact_heard_node(struct manager *manager, uint64_t node)
{
	ARRAY_PUSH(&manager->nodes_heard, node);
}

static void count_as_alive(struct manager *manager, const id_array *nodes)
{
	ARRAY_EACH(node, nodes)
		liveness_heard(&manager->planner.liveness, *node, manager_now(manager));
}

void contact_tick(struct manager *manager)
{
	uint64_t now = manager_now(manager);
	struct consensus_status status = manager_status(manager);
	struct rpc *leader = links_get(manager, status.leader);
	if (status.leads) {
		manager->leader_heard_ms = now;
		count_as_alive(manager, &manager->nodes_heard);
	} else if (leader && now >= manager->next_relay_ms) {
		manager->next_relay_ms = now + RELAY_EVERY_MS - CONSENSUS_TICK_MS / 2;
		rpc_notify(leader, METHOD_NODES_HEARD, &(struct heard_from){ manager->nodes_heard });
	} else {
		id_array_make_set(&manager->nodes_heard);
		return;
	}
	array_clear(&manager->nodes_heard);
}

uint64_t contact_leaderless_ms(const struct manager *manager)
{
	return manager_now(manager) - manager->leader_heard_ms;
}

bool contact_reaches(const struct manager *manager, uint64_t peer)
{
	if (peer == manager->id || links_heard_within(manager, peer, REACHABLE_FOR_MS))
		return true;
	struct consensus_status status = manager_status(manager);
	return status.leader != 0 && status.leader != manager->id && status.leader == manager->reachable_from &&
	       id_array_has(&manager->reachable, peer);
}

void handle_nodes_heard(struct manager *manager, struct call *call)
{
	const struct heard_from *nodes = call->request;
	struct rpc *follower = links_get(manager, call->caller.id);
	if (manager_status(manager).leads && follower) {
		count_as_alive(manager, &nodes->ids);
		SCOPED(heard_from, managers);
		ARRAY_EACH(record, &manager->state->managers)
			if (contact_reaches(manager, record->id))
				ARRAY_PUSH(&managers.ids, record->id);
		rpc_notify(follower, METHOD_MANAGERS_HEARD, &managers);
	}
	call_reply(call, NULL);
}

void handle_managers_heard(struct manager *manager, struct call *call)
{
	struct heard_from *managers = call->request;
	manager->leader_heard_ms = manager_now(manager);
	manager->reachable_from = call->caller.id;
	array_clear(&manager->reachable);
	manager->reachable = managers->ids;
	managers->ids = (id_array){ 0 };
	call_reply(call, NULL);
}
