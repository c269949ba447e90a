/* The published ports that this node knows of, each with the tasks behind it. It does no I/O. */
#pragma once

#include "proto/base/table.h"
#include "proto/messages/endpoint.h"

struct backend {
	uint64_t task;
	uint32_t router; /* the router of its node, or 0 for a port in host mode */
	struct forward forward;
	bool serving;
};

struct known_port {
	uint64_t key;
	uint32_t protocol, published;
	ARRAY(struct backend) backends;
	bool has_changed;
	/* The port's rules as the kernel has them, or NULL, and the addresses that they send traffic to. */
	char *host_rules, *router_rules;
	id_array answerers;
	UT_hash_handle hh;
};

struct port_index {
	struct known_port *all;
	id_array changed;
};

void port_index_add_endpoint(struct port_index *index, const struct endpoint *endpoint);
void port_index_remove_endpoint(struct port_index *index, const struct endpoint *endpoint);
/* These three are for a task on this node. */
void port_index_add_member(struct port_index *index, uint64_t task, const forward_array *ports);
void port_index_member_changed(struct port_index *index, const forward_array *ports);
void port_index_remove_member(struct port_index *index, uint64_t task, const forward_array *ports);
/* Whether any port has a task behind it. */
bool port_index_is_in_use(const struct port_index *index);
void port_index_clear(struct port_index *index);

void port_index_mark_changed(struct port_index *index, struct known_port *port);
void port_index_delete(struct port_index *index, struct known_port *port);
