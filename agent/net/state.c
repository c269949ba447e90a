#include "agent/net/state.h"

void net_state_port_changed(struct net_state *state, struct known_port *port)
{
	if (!port->has_changed)
		ARRAY_PUSH(&state->changed_ports, port->key);
	port->has_changed = true;
}

static struct known_port *touch_port(struct net_state *state, const struct forward *forward)
{
	uint64_t key = (uint64_t)forward->protocol << 32 | forward->published;
	struct known_port *port = TABLE_FIND_ID(state->ports, key);
	if (!port) {
		port = NEW(struct known_port);
		*port = (struct known_port){ key, forward->protocol, forward->published };
		TABLE_ADD_ID(state->ports, key, port);
	}
	net_state_port_changed(state, port);
	return port;
}

void net_state_delete_port(struct net_state *state, struct known_port *port)
{
	TABLE_DELETE(state->ports, port);
	array_clear(&port->backends);
	array_clear(&port->answerers);
	free(port->host_rules);
	free(port->router_rules);
	free(port);
}

static void add_backend(struct net_state *state, struct backend backend)
{
	struct known_port *port = touch_port(state, &backend.forward);
	ARRAY_PUSH(&port->backends, backend);
}

static void remove_backend(struct net_state *state, uint64_t task, const struct forward *forward)
{
	struct known_port *port = touch_port(state, forward);
	ARRAY_EACH(backend, &port->backends) {
		if (backend->task == task) {
			ARRAY_REMOVE(&port->backends, backend);
			return;
		}
	}
}

/* Replaces `known` by a copy of `endpoint`. Either may be NULL, to add or to remove one. */
static void replace_endpoint(struct net_state *state, struct known_endpoint *known, const struct endpoint *endpoint)
{
	if (state->endpoint_changed)
		state->endpoint_changed(state->data, known ? &known->endpoint : NULL, endpoint);
	if (known) {
		ARRAY_EACH(forward, &known->endpoint.ports)
			remove_backend(state, known->endpoint.task, forward);
		TABLE_DELETE(state->endpoints, known);
		schema_clear(&endpoint_schema, &known->endpoint);
		free(known);
	}
	if (!endpoint)
		return;
	known = NEW(struct known_endpoint);
	schema_copy(&endpoint_schema, &known->endpoint, endpoint);
	TABLE_ADD_ID(state->endpoints, endpoint.key, known);
	ARRAY_EACH(forward, &endpoint->ports)
		add_backend(state, (struct backend){ .task = endpoint->task,
						     .router = endpoint->router,
						     .forward = *forward,
						     .serving = endpoint->serving });
}

static bool forget(struct net_state *state, struct known_endpoint *known)
{
	if (known)
		replace_endpoint(state, known, NULL);
	return known != NULL;
}

bool net_state_learn(struct net_state *state, const struct network_news *news)
{
	bool has_changed = state->router != news->router;
	state->router = news->router;
	if (news->begins)
		TABLE_EACH(known, state->endpoints)
			known->is_unconfirmed = true;
	if (news->left.count > 0)
		TABLE_EACH(known, state->endpoints)
			if (id_array_has(&news->left, known->endpoint.network))
				has_changed |= forget(state, known);
	ARRAY_EACH(key, &news->gone)
		has_changed |= forget(state, TABLE_FIND_ID(state->endpoints, *key));
	ARRAY_EACH(endpoint, &news->endpoints) {
		struct known_endpoint *known = TABLE_FIND_ID(state->endpoints, endpoint->key);
		bool is_same = known && schema_equal(&endpoint_schema, &known->endpoint, endpoint);
		if (is_same)
			known->is_unconfirmed = false;
		else
			replace_endpoint(state, known, endpoint);
		has_changed |= !is_same;
	}
	if (news->completes)
		TABLE_EACH(known, state->endpoints)
			if (known->is_unconfirmed)
				has_changed |= forget(state, known);
	return has_changed;
}

struct network_news net_state_as_news(const struct net_state *state)
{
	struct network_news news = { state->router };
	TABLE_EACH(known, state->endpoints)
		ARRAY_PUSH(&news.endpoints, known->endpoint);
	return news;
}

const struct endpoint *net_state_endpoint(const struct net_state *state, uint64_t key)
{
	const struct known_endpoint *known = TABLE_FIND_ID(state->endpoints, key);
	return known ? &known->endpoint : NULL;
}

struct member *net_state_add_member(struct net_state *state, uint64_t task, const struct task_network *network)
{
	struct member *member = NEW(struct member);
	member->task = task;
	schema_copy(&task_network_schema, &member->network, network);
	TABLE_ADD_ID(state->members, task, member);
	ARRAY_EACH(forward, &network->ports)
		if (!forward->is_ingress)
			add_backend(state, (struct backend){
						   .task = task, .router = 0, .forward = *forward, .serving = true });
	net_state_member_changed(state, member);
	return member;
}

void net_state_member_changed(struct net_state *state, const struct member *member)
{
	ARRAY_EACH(forward, &member->network.ports)
		touch_port(state, forward);
}

void net_state_remove_member(struct net_state *state, struct member *member)
{
	net_state_member_changed(state, member);
	ARRAY_EACH(forward, &member->network.ports)
		if (!forward->is_ingress)
			remove_backend(state, member->task, forward);
	TABLE_DELETE(state->members, member);
	schema_clear(&task_network_schema, &member->network);
	free(member);
}

const struct member *net_state_member_at(const struct net_state *state, uint32_t address)
{
	/*
	 * Take the newest match, since a task that the cluster has forgotten may still be stopping with this address.
	 */
	const struct member *found = NULL;
	TABLE_EACH(member, state->members)
		ARRAY_EACH(attachment, &member->network.attachments)
			if (attachment->address == address)
				found = member;
	return found;
}

const struct task_attachment *member_main_attachment(const struct member *member)
{
	ARRAY_EACH(attachment, &member->network.attachments)
		if (!attachment->internal)
			return attachment;
	return member->network.attachments.count > 0 ? member->network.attachments.items : NULL;
}

void net_state_clear(struct net_state *state)
{
	state->endpoint_changed = NULL;
	TABLE_EACH(member, state->members)
		net_state_remove_member(state, member);
	TABLE_EACH(known, state->endpoints)
		forget(state, known);
	TABLE_EACH(port, state->ports)
		net_state_delete_port(state, port);
	array_clear(&state->changed_ports);
}
