/* The router's namespace, and its links to the host, the other nodes and the tasks. See layout.h. */
#pragma once

#include "agent/net/encryption.h"
#include "agent/net/layout.h"
#include "agent/net/netlink.h"
#include "agent/net/state.h"

/* A route to a task that has gone, which is kept for a while. */
struct old_route {
	struct route route;
	uint64_t since_ms;
};

struct router {
	const struct net_state *state;
	uint64_t node;
	char *path;    /* the file that its namespace is mounted on */
	int namespace; /* negative while it is closed */
	struct netlink netlink;
	struct host_link host_link;
	unsigned mesh;
	struct encryption encryption;
	uint32_t address;        /* on the mesh, as last built */
	uint32_t mtu, given_mtu; /* of the mesh; the second is from --mtu, or 0 */
	ARRAY(struct old_route) old_routes;
	id_array backlog;         /* the keys of the endpoints that the last build is to add */
	size_t backlog_done;      /* how many of them it has added */
	struct mnl_socket *watch; /* see router_watch.h */
	bool is_damaged;
};

/* Takes ownership of `path`. */
void router_init(struct router *router, const struct net_state *state, uint64_t node, char *path);
/*
 * Makes whatever is missing of the router, except its routes to other nodes, and disturbs nothing that is in order. A
 * new router forwards no packet before `router_start`. From here on it is watched for changes by others.
 */
int router_build(struct router *router, struct error *err);
/*
 * Adds the next few of the routes and peers that a build has left, since they are as many as the cluster is large.
 * Returns -EINPROGRESS while more remain. It also reports any failure of `router_change_endpoint`.
 */
int router_add_endpoints(struct router *router, struct error *err);
/* Turns forwarding on. Call it once the rules are in place. */
int router_start(struct router *router, struct error *err);
/* Resets the sysctls of all its links. Call it after `router_start`. */
int router_guard(struct router *router, struct error *err);
/* Does the router's periodic upkeep. Returns why it must be built again, or NULL. */
const char *router_check(struct router *router);
/* Closes our descriptors. The router goes on working in the kernel. */
void router_close(struct router *router);
/* Removes the router from the kernel and from the disk. */
int router_destroy(struct router *router, struct error *err);

/* Updates the route to an endpoint. `before` or `after` may be NULL. */
void router_change_endpoint(struct router *router, const struct endpoint *before, const struct endpoint *after);
/* Connects a task's namespace to the router. It can be repeated. */
int router_plug(struct router *router, const struct member *member, int namespace, struct error *err);
void router_unplug(struct router *router, const struct member *member);
struct short_text router_link_of(const struct member *member);
