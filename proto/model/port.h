/* The ports that a service publishes, and when two of them clash. */
#pragma once

#include "proto/base/clock.h"
#include "proto/schema/schema.h"

enum protocol { PROTOCOL_TCP, PROTOCOL_UDP, PROTOCOL_SCTP };
extern const struct enum_name protocol_names[], port_mode_names[];

/* The range from which a published port is chosen when the user names none. */
#define LEAST_CHOSEN_PORT 30000
#define MOST_CHOSEN_PORT 32767

/* On the host's network a task binds its ports itself, and Paddock only keeps two tasks that want one port apart. */
struct port {
	uint32_t target;
	uint32_t published; /* the node's port; 0 if it is not published */
	int protocol;
	/* The rest are for a container with a network stack of its own. */
	bool is_ingress; /* every node forwards it, and no task holds it */
	char *host_ip;
	uint32_t least_choice, most_choice; /* the range from which `apply` chooses `published` */
};
typedef ARRAY(struct port) port_array;

extern const struct schema port_schema;

/* Appends the ports of "80", "8080:80/udp" or "8000-8002:8000-8002". */
int ports_parse(const char *text, port_array *ports, struct error *err);
/* Whether both are published with one number and protocol. Release 1.0.0 tells ports apart by nothing else. */
bool ports_share_number(const struct port *a, const struct port *b);
/* Whether they share a number and an address too. */
bool ports_clash(const struct port *a, const struct port *b);
bool ports_have_host_port(const port_array *ports);
/* The address that it is published on, or 0 for every address. */
uint32_t port_address(const struct port *port);
/* Such as "80/tcp" or "192.0.2.1:53/udp". */
struct short_text port_text(const struct port *port);
