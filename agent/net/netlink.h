/* Links, addresses and routes, through libmnl. Adding what exists already is no error, so calls can be repeated. */
#pragma once

#include "proto/base/error.h"
#include "proto/model/network.h"

/* A routing socket in one namespace. After a failure, calls do nothing until `netlink_finish` has reported it. */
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

struct link_status {
	unsigned index; /* 0 if there is no such link */
	uint32_t mtu;
	bool is_loopback;
};
typedef ARRAY(struct route) route_array;

struct nlmsghdr;
/* Finds an attribute of a message whose fixed part has `head_size` bytes. Returns NULL if there is none. */
const struct nlattr *netlink_attribute(const struct nlmsghdr *message, size_t head_size, uint16_t type);
/* The same within an attribute, which may be NULL. */
const struct nlattr *attribute_in(const struct nlattr *nest, uint16_t type);

void netlink_open(struct netlink *netlink, int namespace);
/* The same, for another protocol than routing. */
void netlink_open_protocol(struct netlink *netlink, int namespace, int protocol);
/* Sends a request, and calls `each` for every reply. `harmless` is the errno which means that its aim is met already.
 */
void netlink_ask(struct netlink *netlink, struct nlmsghdr *message, int harmless, const char *aim,
		 int (*each)(const struct nlmsghdr *reply, void *data), void *data);
void netlink_close(struct netlink *netlink);
/* Returns, and forgets, the first failure since the last call. */
int netlink_finish(struct netlink *netlink, struct error *err);

/* Returns the link's index, or 0 if there is no such link. */
unsigned link_index(struct netlink *netlink, const char *name);
/* Brings the link up, and returns its index. */
unsigned link_raise(struct netlink *netlink, const char *name);
struct link_status link_status(struct netlink *netlink, unsigned link);
void link_set_mtu(struct netlink *netlink, unsigned link, uint32_t mtu);
void link_add_veth(struct netlink *netlink, const char *name, const char *peer, int peer_namespace, uint32_t mtu);
/* The link is made in `namespace`, and its UDP socket stays in the netlink's own. */
void link_add_vxlan(struct netlink *netlink, const char *name, int namespace, uint64_t node, uint32_t mtu);
/* The same for WireGuard. */
void link_add_wireguard(struct netlink *netlink, const char *name, int namespace, uint32_t mtu);
/* Moves a link to another namespace, where it has this index and name. It arrives down, unless it is raised. */
void link_move(struct netlink *netlink, unsigned link, int namespace, unsigned index, const char *name, bool raises);
void link_delete(struct netlink *netlink, const char *name);

/* Adds an address, without the route to its prefix that the kernel would add. */
void address_add(struct netlink *netlink, unsigned link, uint32_t address, uint32_t prefix_length);
void route_set(struct netlink *netlink, struct route route);
void route_delete(struct netlink *netlink, struct route route);
/* Appends the routes that lead to a gateway on the link. */
void route_list(struct netlink *netlink, unsigned link, route_array *routes);
/* Returns the link that leads to the address or, for one of our own, that has it. */
unsigned route_find_link(struct netlink *netlink, uint32_t address);

/* Sends the frames for the address `router` to the VXLAN link of `node`, whose host has the address `host`. */
void tunnel_set(struct netlink *netlink, unsigned vxlan, uint32_t router, uint64_t node, uint32_t host);
void tunnel_delete(struct netlink *netlink, unsigned vxlan, uint32_t router, uint64_t node);
