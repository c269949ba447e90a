#include "agent/net/state.h"

#include "proto/base/text.h"

/* Replaces `known` by a copy of `endpoint`. Either may be NULL, to add or to remove one. */
static void replace_endpoint(struct net_state *state, struct known_endpoint *known, const struct endpoint *endpoint)
{
	if (state->endpoint_changed)
		state->endpoint_changed(state->data, known ? &known->endpoint : NULL, endpoint);
	virtual_ips_change_endpoint(&state->virtual_ips, state->router, known ? &known->endpoint : NULL, endpoint);
	peers_change_endpoint(&state->peers, state->router, known ? &known->endpoint : NULL, endpoint);
	if (known) {
		port_index_remove_endpoint(&state->ports, &known->endpoint);
		TABLE_DELETE(state->endpoints, known);
		schema_clear(&endpoint_schema, &known->endpoint);
		free(known);
	}
	if (!endpoint)
		return;
	known = NEW(struct known_endpoint);
	schema_copy(&endpoint_schema, &known->endpoint, endpoint);
	TABLE_ADD_ID(state->endpoints, endpoint.key, known);
	port_index_add_endpoint(&state->ports, endpoint);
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

bool net_state_is_silent(const struct net_state *state, uint32_t router)
{
	return peers_is_silent(&state->peers, router);
}

const struct endpoint *net_state_endpoint(const struct net_state *state, uint64_t key)
{
	const struct known_endpoint *known = TABLE_FIND_ID(state->endpoints, key);
	return known ? &known->endpoint : NULL;
}

const struct endpoint *net_state_own_router(const struct net_state *state)
{
	return net_state_endpoint(state, state->router);
}

bool net_state_encrypts(const struct net_state *state)
{
	const struct endpoint *own = net_state_own_router(state);
	return own && own->network_key;
}

bool net_state_encrypts_all(const struct net_state *state)
{
	const struct endpoint *own = net_state_own_router(state);
	return own && own->is_encrypted;
}

static uint32_t bit_of(const struct member *member, const struct task_attachment *attachment)
{
	return UINT32_C(1) << (attachment - member->network.attachments.items);
}

bool member_encrypts(const struct member *member, const struct task_attachment *attachment)
{
	return member->encrypted & bit_of(member, attachment);
}

bool net_state_note_encryption(struct net_state *state, const struct endpoint *endpoint)
{
	struct member *member = endpoint ? TABLE_FIND_ID(state->members, endpoint->task) : NULL;
	if (!member)
		return false;
	ARRAY_EACH(attachment, &member->network.attachments) {
		if (attachment->address == endpoint->key &&
		    member_encrypts(member, attachment) != endpoint->is_encrypted) {
			member->encrypted ^= bit_of(member, attachment);
			return true;
		}
	}
	return false;
}

bool net_state_has_other_replica(const struct net_state *state, const struct endpoint *own, bool on_same_network)
{
	TABLE_EACH(known, state->endpoints) {
		const struct endpoint *other = &known->endpoint;
		bool answers = other->serving || (other->lingers && !on_same_network);
		if (other->task != own->task && answers && (other->network == own->network) == on_same_network &&
		    other->names.count > 0 && own->names.count > 0 &&
		    text_equal(other->names.items[0], own->names.items[0]))
			return true;
	}
	return false;
}

static void mark_virtual_ips(struct net_state *state, const struct member *member)
{
	ARRAY_EACH(attachment, &member->network.attachments) {
		const struct endpoint *endpoint = net_state_endpoint(state, attachment->address);
		if (endpoint)
			virtual_ips_mark_changed(&state->virtual_ips, endpoint->virtual_ip);
	}
}

struct member *net_state_add_member(struct net_state *state, uint64_t task, const struct task_network *network)
{
	struct member *member = NEW(struct member);
	member->task = task;
	schema_copy(&task_network_schema, &member->network, network);
	TABLE_ADD_ID(state->members, task, member);
	port_index_add_member(&state->ports, task, &network->ports);
	ARRAY_EACH(attachment, &network->attachments)
		net_state_note_encryption(state, net_state_endpoint(state, attachment->address));
	mark_virtual_ips(state, member);
	return member;
}

void net_state_member_changed(struct net_state *state, const struct member *member)
{
	mark_virtual_ips(state, member);
	port_index_member_changed(&state->ports, &member->network.ports);
}

void net_state_remove_member(struct net_state *state, struct member *member)
{
	port_index_remove_member(&state->ports, member->task, &member->network.ports);
	mark_virtual_ips(state, member);
	TABLE_DELETE(state->members, member);
	schema_clear(&task_network_schema, &member->network);
	free(member);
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
	port_index_clear(&state->ports);
	virtual_ips_clear(&state->virtual_ips);
	peers_clear(&state->peers);
}
