/*
 * The router's WireGuard link, which it has while the managers list a key for it. Each other node with a key is a peer,
 * and owns its router's two addresses and those of its encrypted tasks.
 *
 * A new key is first only published. The peers change to it when they hear of it, and this node a moment after it hears
 * of it too. Each side then begins a handshake, so the later one's succeeds. The moment is random, because two
 * handshakes that cross both fail, and WireGuard tries again only after 5 s.
 *
 * A failure here leaves the other networks working. It is kept in `fault`, and what is encrypted then has no route.
 */
#pragma once

#include "agent/net/network_key.h"
#include "agent/net/state.h"
#include "agent/net/wireguard.h"

struct encryption {
	const struct net_state *state;
	struct network_key key;
	struct wireguard wireguard;
	unsigned link;       /* its index, or 0 while it is not wanted or does not work */
	uint64_t key_due_ms; /* when the kernel gets `key`, or 0 */
	struct error fault;  /* its message is empty while all is well */
};

/* Checks that this node can encrypt. It experiments in a new namespace, not on the host. */
int encryption_probe(struct error *err);

/* Makes what is missing of the link, or removes it. Sessions that are in order go on. */
void encryption_build(struct encryption *encryption, int namespace, uint32_t mtu);
/* After a build, call it for each router in `state`, and then for the other endpoints. `endpoint` may be NULL. */
void encryption_add_endpoint(struct encryption *encryption, const struct endpoint *endpoint);
/* Whether a build could now mend the fault. */
bool encryption_may_recover(struct encryption *encryption, int namespace);
/* Follows a change that `state` does not have yet. `before` or `after` may be NULL. */
void encryption_change_endpoint(struct encryption *encryption, const struct endpoint *before,
				const struct endpoint *after);
/* The step function of a change of key. */
uint64_t encryption_step(struct encryption *encryption);
/* Whether a node still answers whose agent is away, and so would not hear of a new key. */
bool encryption_has_absent_peer(const struct encryption *encryption);
/* Closes our socket. The link goes on working in the kernel. */
void encryption_close(struct encryption *encryption);
