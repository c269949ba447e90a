/*
 * Writes the nftables rules of virtual IPs. It does no I/O.
 *
 * The client's node picks the replica. A virtual IP with several has a chain of one rule, which counts turns; one map
 * then gives the address for a virtual IP and a turn. So a connection costs the same however many services there are,
 * and a replica's change is a few elements and one rule.
 *
 * The client's node may have late news. It therefore tags the packet that opens a connection, and the replica's node
 * passes a tagged packet for a replica that has left on to another, or refuses it. A connection to a task's own address
 * has no tag, and never reaches another task.
 */
#pragma once

#include "agent/net/rules.h"

/* The chain that the router's forward chain must jump to for each new connection. */
#define VIRTUAL_PASSING_CHAIN "virtual_passing"
/* The chain that must return for a packet from an address to another of the same network, and accept any other. */
#define SAME_NETWORK_CHAIN "same_network"

/* Writes the sets and the fixed chains, as part of the definition of the router's table. */
void virtual_rules_declare(uint32_t router, struct buffer *out);
/* Adds what has changed to the scripts, or everything if `is_whole`. */
void virtual_rules_update(struct net_state *state, bool is_whole, struct scripts *ret);
