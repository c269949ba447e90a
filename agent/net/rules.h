/* The text of the two nftables tables, the host's and the router's. Pure, and made of numbers alone. */
#pragma once

#include "agent/net/layout.h"
#include "agent/net/state.h"

/* What the kernel was last given, beside what the view's ports say of themselves. */
struct rules {
	struct host_link host_link;
	uint32_t only_host_ip; /* agents that share a loopback each publish on their own address */
	bool is_written;
	char *subnets;
};

struct scripts {
	struct buffer host, router; /* empty if there is nothing to do */
	id_array dropped;           /* addresses that no longer answer for a UDP port */
};

/* Writes what has changed since the last call, or everything unless `is_written`. */
void rules_update(struct rules *rules, struct net_state *state, bool members_have_changed, struct scripts *ret);
void scripts_clear(struct scripts *scripts);
