/* Reads the host's nftables and connection tracking over netlink. These take time, so call them off the loop. */
#pragma once

#include "agent/net/layout.h"
#include "proto/base/memory.h"

/* Returns a digest of the flags, chains and rules of a table of the family ip, or 0 if there is no such table. */
uint64_t firewall_digest(const char *table);
/* Returns how many ports the host's table has. */
size_t firewall_count_ports(const char *table);
/*
 * Returns the name of someone else's chain that drops forwarded packets by its policy, in a table that has no rule for
 * our links, or NULL.
 */
char *firewall_find_blocker(void);

/* A published UDP port, and the router's port that it leads to. */
struct udp_port {
	uint64_t key;
	uint32_t inner;
};
typedef ARRAY(struct udp_port) udp_port_array;

/*
 * Deletes the tracked UDP flows that do not go where the rules would now send them. A flow lasts for as long as its
 * client sends, and the rules see only its first packet. It sorts `ports`.
 */
void firewall_forget_stale_udp(uint32_t router_end, udp_port_array *ports);
