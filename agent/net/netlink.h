/* Links, addresses and routes, through libmnl. What is there already is no error, so all of it can be repeated. */
#pragma once

#include "proto/base/error.h"
#include "proto/model/network.h"

/* A route socket in one namespace. After a failure it does nothing more until `netlink_finish` has told of it. */
struct netlink {
	struct mnl_socket *socket;
	uint32_t sequence;
	int code;
	struct error err;
};

struct route {
	struct subnet to;
	unsigned link;
	uint32_t via, source; /* either may be 0 */
};

void netlink_open(struct netlink *netlink, int namespace);
void netlink_close(struct netlink *netlink);
/* Returns, and forgets, the first failure since the last call. */
int netlink_finish(struct netlink *netlink, struct error *err);

/* 0 if there is none. */
unsigned link_index(struct netlink *netlink, const char *name);
/* Returns its index. */
unsigned link_raise(struct netlink *netlink, const char *name);
void link_add_veth(struct netlink *netlink, const char *name, const char *peer, int peer_namespace, uint32_t mtu);
/* The link is made in `namespace`, and its UDP socket stays in the netlink's own. */
void link_add_vxlan(struct netlink *netlink, const char *name, int namespace, uint64_t node, uint32_t mtu);
void link_delete(struct netlink *netlink, const char *name);

/* It brings no route with it. */
void address_add(struct netlink *netlink, unsigned link, uint32_t address, uint32_t prefix_length);
void route_set(struct netlink *netlink, struct route route);
void route_delete(struct netlink *netlink, struct route route);

/* Frames for `router` go to that node's VXLAN link, at `host`. */
void tunnel_set(struct netlink *netlink, unsigned vxlan, uint32_t router, uint64_t node, uint32_t host);
void tunnel_delete(struct netlink *netlink, unsigned vxlan, uint32_t router, uint64_t node);
