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
	bool is_doubted; /* a new session has yet to repeat it */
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

struct view {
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
bool view_learn(struct view *view, const struct network_news *news);
/* The news that would make it again. Its array is the caller's, and the endpoints are borrowed. */
struct network_news view_as_news(const struct view *view);
void view_clear(struct view *view);

struct member *view_add_member(struct view *view, uint64_t task, const struct task_network *network);
void view_member_changed(struct view *view, const struct member *member);
void view_remove_member(struct view *view, struct member *member);
const struct member *view_member_at(const struct view *view, uint32_t address);
/* The address that it uses towards the outside: of its first network that is not internal, if it has one. */
const struct task_attachment *member_main_attachment(const struct member *member);

/* NULL if no task of that network has the name. */
const struct known_name *view_name(const struct view *view, uint64_t network, const char *name);
const struct endpoint *view_endpoint(const struct view *view, uint64_t key);

void view_port_changed(struct view *view, struct known_port *port);
void view_delete_port(struct view *view, struct known_port *port);
