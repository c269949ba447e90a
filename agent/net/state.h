/* What this node knows of its networks, indexed by address and port. It does no I/O. */
#pragma once

#include "agent/net/peers.h"
#include "agent/net/port_index.h"
#include "agent/net/virtual_ips.h"
#include "proto/base/table.h"
#include "proto/messages/endpoint.h"

/* A task on this node that has a network namespace. */
struct member {
	uint64_t task;
	struct task_network network;
	uint64_t drained_ms; /* when it may be stopped; 0 until draining begins */
	bool is_draining;
	uint32_t encrypted; /* a bit for each attachment; they stay when the managers forget the task */
	bool is_withdrawn;  /* this agent knows that it must get no new connection, whatever the managers say */
	/* The numbers of the changes that put it into the rules and took it out, or 0. See `struct net`. */
	uint64_t attach_change, withdraw_change;
	UT_hash_handle hh;
};

struct known_endpoint {
	struct endpoint endpoint;
	bool is_unconfirmed; /* a new session with a manager has yet to repeat it */
	UT_hash_handle hh;
};

struct net_state {
	uint32_t router;
	struct member *members;
	struct known_endpoint *endpoints;
	struct port_index ports;
	struct virtual_ips virtual_ips;
	struct peers peers;
	/* Called for every endpoint that comes, goes or changes. `before` or `after` may be NULL. */
	void (*endpoint_changed)(void *data, const struct endpoint *before, const struct endpoint *after);
	void *data;
};

/* Applies news from a manager, and returns whether anything changed. */
bool net_state_learn(struct net_state *state, const struct network_news *news);
/* Returns news that would rebuild this state. The caller frees the array, but its endpoints are borrowed. */
struct network_news net_state_as_news(const struct net_state *state);
void net_state_clear(struct net_state *state);

struct member *net_state_add_member(struct net_state *state, uint64_t task, const struct task_network *network);
/* Marks the attachment that an endpoint of one of this node's tasks stands for. Returns whether that changed it. */
bool net_state_note_encryption(struct net_state *state, const struct endpoint *endpoint);
bool member_encrypts(const struct member *member, const struct task_attachment *attachment);
void net_state_member_changed(struct net_state *state, const struct member *member);
void net_state_remove_member(struct net_state *state, struct member *member);
/*
 * Returns the attachment that the task uses for outside traffic: the first on a network that is not internal, or else
 * the first. Returns NULL if it has none.
 */
const struct task_attachment *member_main_attachment(const struct member *member);

/* Whether the node of that router does not answer. See standing.h for what follows. */
bool net_state_is_silent(const struct net_state *state, uint32_t router);
const struct endpoint *net_state_endpoint(const struct net_state *state, uint64_t key);
/* The endpoint of this node's router, or NULL. */
const struct endpoint *net_state_own_router(const struct net_state *state);
/* Whether the cluster encrypts any network, and this node can. */
bool net_state_encrypts(const struct net_state *state);
bool net_state_encrypts_all(const struct net_state *state);
/* Whether another task of the endpoint's service takes connections, on its network or else on another one. */
bool net_state_has_other_replica(const struct net_state *state, const struct endpoint *own, bool on_same_network);
