/* The router's namespace, and its links to the host, the other nodes and the tasks. See plumbing.h. */
#pragma once

#include "agent/net/layout.h"
#include "agent/net/netlink.h"
#include "agent/net/state.h"

struct router {
	uint64_t node;
	char *path;    /* that its namespace is mounted on */
	int namespace; /* negative while it is closed */
	struct netlink netlink;
	struct host_link host_link;
	unsigned mesh;
};

/* Takes `path`. */
void router_init(struct router *router, uint64_t node, char *path);
/* Makes what is missing of it, and forgets every remote endpoint. It passes no packet before `router_start`. */
int router_build(struct router *router, uint32_t address, struct error *err);
/* Call it once the rules are in place. */
int router_start(struct router *router, struct error *err);
/* Whether what it has on the host is still there. */
bool router_is_whole(const struct router *router);
/* Leaves it at work. */
void router_close(struct router *router);
/* Leaves nothing of it, in the kernel or on disk. */
int router_destroy(struct router *router, struct error *err);

/* Either may be NULL. Failures are left in its netlink. */
void router_change_endpoint(struct router *router, const struct endpoint *before, const struct endpoint *after);
/* Can be repeated. */
int router_plug(struct router *router, const struct member *member, int namespace, struct error *err);
void router_unplug(struct router *router, const struct member *member);
