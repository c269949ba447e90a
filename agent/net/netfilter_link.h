/* Netlink requests to nftables and to connection tracking, and the attributes of their replies. */
#pragma once

#include <libmnl/libmnl.h>
#include <stdbool.h>

#include "agent/net/netlink.h"

enum { NETFILTER_REQUEST_SIZE = 512 };

/* Returns NULL on failure, which the other functions take. */
struct mnl_socket *netfilter_open(int namespace);
void netfilter_close(struct mnl_socket **socket);
/* Begins a request about IPv4 in `storage`, which has NETFILTER_REQUEST_SIZE zeroed bytes. */
struct nlmsghdr *netfilter_begin(void *storage, uint16_t type, uint16_t flags);
/* Sends a request, calls `each` for every reply, and returns whether it succeeded. */
bool netfilter_ask(struct mnl_socket *socket, const struct nlmsghdr *message, mnl_cb_t each, void *data);

/* Returns NULL if there is no such attribute. */
const struct nlattr *attribute_of(const struct nlmsghdr *message, uint16_t type);

/* Deletes the tracked flow that has this reply tuple. */
void conntrack_delete(struct mnl_socket *socket, const struct nlattr *reply);
