/* The router's namespace, and its links to the host, the other nodes and the tasks. See layout.h. */
#pragma once

#include "agent/net/layout.h"
#include "agent/net/netlink.h"
#include "agent/net/state.h"

struct router {
	uint64_t node;
	char *path;    /* the file that its namespace is mounted on */
	int namespace; /* negative while it is closed */
	struct netlink netlink;
	struct host_link host_link;
	unsigned mesh;
};

/* Takes ownership of `path`. */
void router_init(struct router *router, uint64_t node, char *path);
/*
 * Makes whatever is missing of the router, and removes the routes to other nodes. A new router forwards no packet
 * before `router_start`.
 */
int router_build(struct router *router, uint32_t address, struct error *err);
/* Turns forwarding on. Call it once the rules are in place. */
int router_start(struct router *router, struct error *err);
/* Closes our descriptors. The router goes on working in the kernel. */
void router_close(struct router *router);
/* Removes the router from the kernel and from the disk. */
int router_destroy(struct router *router, struct error *err);

/* Updates the route to an endpoint. `before` or `after` may be NULL. `netlink_finish` reports any failure. */
void router_change_endpoint(struct router *router, const struct endpoint *before, const struct endpoint *after);
/* Connects a task's namespace to the router. It can be repeated. */
int router_plug(struct router *router, const struct member *member, int namespace, struct error *err);
void router_unplug(struct router *router, const struct member *member);
