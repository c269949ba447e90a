/* Writes the nftables scripts for the host's namespace. It does no I/O, and no text from a user goes into a script. */
#pragma once

#include "agent/net/layout.h"
#include "agent/net/open_ports.h"

/* The agents of a host share this table. It exists only while forwarding is on because an agent turned it on. */
#define FORWARDING_TABLE "paddock_forwarding"
/* The maps of the host's table, from a port on one address or on every address to the router's port. */
#define ONE_ADDRESS_MAP "ports_on_one_address"
#define EVERY_ADDRESS_MAP "ports"

/* Replaces the host's table by one with no port. */
void host_rules_write_table(const struct host_link *host_link, struct buffer *out);
/* Writes the changes that give the table the ports that are held, and records them as written. */
void host_rules_write_ports(const struct host_link *host_link, struct open_ports *ports, struct buffer *out);
void host_rules_write_forwarding(struct buffer *out);
void host_rules_delete_table(const char *name, struct buffer *out);

/* The beginnings of the names of the links of Docker and its like, which need forwarding too. NULL ends the list. */
extern const char *const other_engines_links[];
