/* What this node knows of its networks, indexed for the questions that are asked of it. Pure. */
#pragma once

#include "proto/base/table.h"
#include "proto/messages/endpoint.h"

/* A task of this node that has a namespace. */
struct member {
	uint64_t task;
	struct task_network network;
	uint64_t drained_ms; /* when it may be stopped; 0 until that is wanted */
	bool is_draining;
	UT_hash_handle hh;
};

struct known_endpoint {
	struct endpoint endpoint;
	bool is_unconfirmed; /* a new session has yet to repeat it */
	UT_hash_handle hh;
};

struct known_name {
	char *key;
	uint32_t holders;
	id_array serving; /* addresses */
	UT_hash_handle hh;
};

struct backend {
	uint64_t task;
	uint32_t router; /* of its node; 0 for a port in host mode */
	struct forward forward;
	bool serving;
};

struct known_port {
	uint64_t key;
	uint32_t protocol, published;
	ARRAY(struct backend) backends;
	bool has_changed;
	/* As the kernel has them, or NULL: see rules.c. */
	char *host_rules, *router_rules;
	id_array answerers;
	UT_hash_handle hh;
};

struct net_state {
	uint32_t router;
	struct member *members;
	struct known_endpoint *endpoints;
	struct known_name *names;
	struct known_port *ports;
	id_array changed_ports;
	/* Told of every endpoint that comes, goes or changes. One of the two may be NULL. */
	void (*endpoint_changed)(void *data, const struct endpoint *before, const struct endpoint *after);
	void *data;
};

/* Returns whether anything changed. */
bool net_state_learn(struct net_state *state, const struct network_news *news);
/* The news that would make it again. Its array is the caller's, and the endpoints are borrowed. */
struct network_news net_state_as_news(const struct net_state *state);
void net_state_clear(struct net_state *state);

struct member *net_state_add_member(struct net_state *state, uint64_t task, const struct task_network *network);
void net_state_member_changed(struct net_state *state, const struct member *member);
void net_state_remove_member(struct net_state *state, struct member *member);
const struct member *net_state_member_at(const struct net_state *state, uint32_t address);
/* The address that it uses towards the outside: of its first network that is not internal, if it has one. */
const struct task_attachment *member_main_attachment(const struct member *member);

/* NULL if no task of that network has the name. */
const struct known_name *net_state_name(const struct net_state *state, uint64_t network, const char *name);
const struct endpoint *net_state_endpoint(const struct net_state *state, uint64_t key);

void net_state_port_changed(struct net_state *state, struct known_port *port);
void net_state_delete_port(struct net_state *state, struct known_port *port);
