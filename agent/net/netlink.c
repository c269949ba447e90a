#include "agent/net/netlink.h"

#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <linux/if.h>
#include <linux/if_ether.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>

#include "agent/net/namespace.h"
#include "proto/base/id.h"

enum { REQUEST_SIZE = 512, REPLY_SIZE = 8192 };
/* IFLA_VXLAN_LOCALBYPASS, of Linux 6.5. Older kernels skip it. */
enum { VXLAN_LOCAL_BYPASS = 31 };
#define CREATE (NLM_F_CREATE | NLM_F_EXCL)
#define REPLACE (NLM_F_CREATE | NLM_F_REPLACE)

/* Declares `message`, and its fixed part `head`. */
#define REQUEST(type, flags, head_type)                                                                                \
	_Alignas(struct nlmsghdr) char storage[REQUEST_SIZE] = { 0 };                                                  \
	struct nlmsghdr *message = mnl_nlmsg_put_header(storage);                                                      \
	message->nlmsg_type = (type);                                                                                  \
	message->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | (flags);                                                    \
	__attribute__((unused)) head_type *head = mnl_nlmsg_put_extra_header(message, sizeof(head_type))

void netlink_open(struct netlink *netlink, int namespace)
{
	netlink_open_protocol(netlink, namespace, NETLINK_ROUTE);
}

void netlink_open_protocol(struct netlink *netlink, int namespace, int protocol)
{
	INSIDE(namespace);
	*netlink = (struct netlink){ mnl_socket_open2(protocol, SOCK_CLOEXEC) };
	if (!netlink->socket)
		netlink->code = error_errno(&netlink->err, "cannot open a netlink socket");
}

void netlink_close(struct netlink *netlink)
{
	if (netlink->socket)
		mnl_socket_close(TAKE(netlink->socket));
}

int netlink_finish(struct netlink *netlink, struct error *err)
{
	int code = netlink->code;
	if (code < 0)
		*err = netlink->err;
	netlink->code = 0;
	return code;
}

static const struct nlattr *attribute_among(const void *first, const void *end, uint16_t type)
{
	for (const struct nlattr *at = first; mnl_attr_ok(at, (int)((const char *)end - (const char *)at));
	     at = mnl_attr_next(at))
		if (mnl_attr_get_type(at) == type)
			return at;
	return NULL;
}

const struct nlattr *netlink_attribute(const struct nlmsghdr *message, size_t head_size, uint16_t type)
{
	return attribute_among(mnl_nlmsg_get_payload_offset(message, head_size), mnl_nlmsg_get_payload_tail(message),
			       type);
}

const struct nlattr *attribute_in(const struct nlattr *nest, uint16_t type)
{
	return nest ? attribute_among(mnl_attr_get_payload(nest), mnl_attr_next(nest), type) : NULL;
}

static uint32_t number_in(const struct nlmsghdr *message, size_t head_size, uint16_t type)
{
	const struct nlattr *attribute = netlink_attribute(message, head_size, type);
	return attribute ? mnl_attr_get_u32(attribute) : 0;
}

void netlink_ask(struct netlink *netlink, struct nlmsghdr *message, int harmless, const char *aim, mnl_cb_t each,
		 void *data)
{
	if (netlink->code < 0 || !netlink->socket)
		return;
	message->nlmsg_seq = ++netlink->sequence;
	int r = mnl_socket_sendto(netlink->socket, message, message->nlmsg_len) < 0 ? MNL_CB_ERROR : MNL_CB_OK;
	while (r == MNL_CB_OK) {
		_Alignas(struct nlmsghdr) char reply[REPLY_SIZE];
		ssize_t size = mnl_socket_recvfrom(netlink->socket, reply, sizeof(reply));
		r = size < 0 ? MNL_CB_ERROR : mnl_cb_run(reply, (size_t)size, netlink->sequence, 0, each, data);
	}
	if (r == MNL_CB_ERROR && errno != harmless)
		netlink->code = error_errno(&netlink->err, "cannot %s", aim);
}

static void ask(struct netlink *netlink, struct nlmsghdr *message, int harmless, const char *aim)
{
	netlink_ask(netlink, message, harmless, aim, NULL, NULL);
}

static int note_link(const struct nlmsghdr *reply, void *status)
{
	const struct ifinfomsg *link = mnl_nlmsg_get_payload(reply);
	*(struct link_status *)status =
		(struct link_status){ (unsigned)link->ifi_index, number_in(reply, sizeof(*link), IFLA_MTU),
				      link->ifi_flags & IFF_LOOPBACK };
	return MNL_CB_OK;
}

struct link_status link_status(struct netlink *netlink, unsigned link)
{
	REQUEST(RTM_GETLINK, 0, struct ifinfomsg);
	head->ifi_index = (int)link;
	struct link_status status = { 0 };
	netlink_ask(netlink, message, ENODEV, "find a link", note_link, &status);
	return status;
}

void link_set_mtu(struct netlink *netlink, unsigned link, uint32_t mtu)
{
	REQUEST(RTM_SETLINK, 0, struct ifinfomsg);
	head->ifi_index = (int)link;
	mnl_attr_put_u32(message, IFLA_MTU, mtu);
	ask(netlink, message, 0, "set a link's MTU");
}

unsigned link_index(struct netlink *netlink, const char *name)
{
	REQUEST(RTM_GETLINK, 0, struct ifinfomsg);
	mnl_attr_put_strz(message, IFLA_IFNAME, name);
	struct link_status status = { 0 };
	netlink_ask(netlink, message, ENODEV, "find a link", note_link, &status);
	return status.index;
}

unsigned link_raise(struct netlink *netlink, const char *name)
{
	REQUEST(RTM_SETLINK, 0, struct ifinfomsg);
	head->ifi_flags = head->ifi_change = IFF_UP;
	mnl_attr_put_strz(message, IFLA_IFNAME, name);
	ask(netlink, message, 0, "bring a link up");
	return link_index(netlink, name);
}

static void put_link(struct nlmsghdr *message, const char *name, int namespace, uint32_t mtu)
{
	mnl_attr_put_strz(message, IFLA_IFNAME, name);
	mnl_attr_put_u32(message, IFLA_MTU, mtu);
	if (namespace != HOST_NAMESPACE)
		mnl_attr_put_u32(message, IFLA_NET_NS_FD, (uint32_t) namespace);
}

/* Sets a MAC address derived from `seed`. udev would replace one that the kernel had chosen at random. */
static void put_mac(struct nlmsghdr *message, uint16_t type, uint64_t seed)
{
	uint8_t mac[sizeof(seed)];
	store_u64(mac, seed);
	mac[0] = 0x02;
	mnl_attr_put(message, type, ETH_ALEN, mac);
}

void link_add_veth(struct netlink *netlink, const char *name, const char *peer, int peer_namespace, uint32_t mtu)
{
	REQUEST(RTM_NEWLINK, CREATE, struct ifinfomsg);
	put_link(message, name, HOST_NAMESPACE, mtu);
	put_mac(message, IFLA_ADDRESS, id_random());
	struct nlattr *info = mnl_attr_nest_start(message, IFLA_LINKINFO);
	mnl_attr_put_strz(message, IFLA_INFO_KIND, "veth");
	struct nlattr *data = mnl_attr_nest_start(message, IFLA_INFO_DATA);
	struct nlattr *other = mnl_attr_nest_start(message, VETH_INFO_PEER);
	mnl_nlmsg_put_extra_header(message, sizeof(struct ifinfomsg));
	put_link(message, peer, peer_namespace, mtu);
	mnl_attr_nest_end(message, other);
	mnl_attr_nest_end(message, data);
	mnl_attr_nest_end(message, info);
	ask(netlink, message, EEXIST, "make a veth link");
}

/* The VNI names the receiver, not a network, so that the agents of one host can share the port. */
static uint32_t vni_of(uint64_t node)
{
	return (uint32_t)(node & 0xffffff) | 0x800000;
}

void link_add_vxlan(struct netlink *netlink, const char *name, int namespace, uint64_t node, uint32_t mtu)
{
	REQUEST(RTM_NEWLINK, CREATE, struct ifinfomsg);
	put_link(message, name, namespace, mtu);
	put_mac(message, IFLA_ADDRESS, node);
	struct nlattr *info = mnl_attr_nest_start(message, IFLA_LINKINFO);
	mnl_attr_put_strz(message, IFLA_INFO_KIND, "vxlan");
	struct nlattr *data = mnl_attr_nest_start(message, IFLA_INFO_DATA);
	mnl_attr_put_u32(message, IFLA_VXLAN_ID, vni_of(node));
	mnl_attr_put_u16(message, IFLA_VXLAN_PORT, htons(VXLAN_PORT));
	mnl_attr_put_u8(message, IFLA_VXLAN_LEARNING, 0);
	/*
	 * Turn off the kernel's shortcut between two VXLAN links of one host. It keeps the sender's route, which makes
	 * such packets loop.
	 */
	mnl_attr_put_u8(message, VXLAN_LOCAL_BYPASS, 0);
	mnl_attr_nest_end(message, data);
	mnl_attr_nest_end(message, info);
	ask(netlink, message, 0, "make a VXLAN link");
}

void link_add_wireguard(struct netlink *netlink, const char *name, int namespace, uint32_t mtu)
{
	REQUEST(RTM_NEWLINK, CREATE, struct ifinfomsg);
	put_link(message, name, namespace, mtu);
	struct nlattr *info = mnl_attr_nest_start(message, IFLA_LINKINFO);
	mnl_attr_put_strz(message, IFLA_INFO_KIND, "wireguard");
	mnl_attr_nest_end(message, info);
	ask(netlink, message, 0, "make a WireGuard link");
}

void link_move(struct netlink *netlink, unsigned link, int namespace, unsigned index, const char *name, bool raises)
{
	REQUEST(RTM_SETLINK, 0, struct ifinfomsg);
	head->ifi_index = (int)link;
	head->ifi_flags = head->ifi_change = raises ? IFF_UP : 0;
	mnl_attr_put_u32(message, IFLA_NET_NS_FD, (uint32_t) namespace);
	mnl_attr_put_u32(message, IFLA_NEW_IFINDEX, index);
	mnl_attr_put_strz(message, IFLA_IFNAME, name);
	ask(netlink, message, 0, "move a link");
}

void link_delete(struct netlink *netlink, const char *name)
{
	REQUEST(RTM_DELLINK, 0, struct ifinfomsg);
	mnl_attr_put_strz(message, IFLA_IFNAME, name);
	ask(netlink, message, ENODEV, "delete a link");
}

void address_add(struct netlink *netlink, unsigned link, uint32_t address, uint32_t prefix_length)
{
	REQUEST(RTM_NEWADDR, CREATE, struct ifaddrmsg);
	*head = (struct ifaddrmsg){ AF_INET, (uint8_t)prefix_length, .ifa_index = link };
	mnl_attr_put_u32(message, IFA_LOCAL, htonl(address));
	mnl_attr_put_u32(message, IFA_FLAGS, IFA_F_NOPREFIXROUTE);
	ask(netlink, message, EEXIST, "add an address");
}

static void change_route(struct netlink *netlink, struct route route, bool adds)
{
	REQUEST(adds ? RTM_NEWROUTE : RTM_DELROUTE, adds ? REPLACE : 0, struct rtmsg);
	*head = (struct rtmsg){ .rtm_family = AF_INET,
				.rtm_dst_len = (uint8_t)route.to.length,
				.rtm_table = RT_TABLE_MAIN,
				.rtm_protocol = RTPROT_STATIC,
				.rtm_scope = route.via ? RT_SCOPE_UNIVERSE : RT_SCOPE_LINK,
				.rtm_type = RTN_UNICAST,
				.rtm_flags = route.via ? RTNH_F_ONLINK : 0 };
	mnl_attr_put_u32(message, RTA_DST, htonl(route.to.first));
	mnl_attr_put_u32(message, RTA_OIF, route.link);
	if (route.via)
		mnl_attr_put_u32(message, RTA_GATEWAY, htonl(route.via));
	if (route.source)
		mnl_attr_put_u32(message, RTA_PREFSRC, htonl(route.source));
	ask(netlink, message, adds ? 0 : ESRCH, adds ? "add a route" : "delete a route");
}

void route_set(struct netlink *netlink, struct route route)
{
	change_route(netlink, route, true);
}

void route_delete(struct netlink *netlink, struct route route)
{
	change_route(netlink, route, false);
}

static int note_route(const struct nlmsghdr *reply, void *routes)
{
	const struct rtmsg *head = mnl_nlmsg_get_payload(reply);
	*ARRAY_ADD((route_array *)routes) =
		(struct route){ .to = { ntohl(number_in(reply, sizeof(*head), RTA_DST)), head->rtm_dst_len },
				.link = number_in(reply, sizeof(*head), RTA_OIF),
				.via = ntohl(number_in(reply, sizeof(*head), RTA_GATEWAY)) };
	return MNL_CB_OK;
}

void route_list(struct netlink *netlink, unsigned link, route_array *routes)
{
	REQUEST(RTM_GETROUTE, NLM_F_DUMP, struct rtmsg);
	head->rtm_family = AF_INET;
	AUTO_ARRAY route_array all = { 0 };
	netlink_ask(netlink, message, 0, "list routes", note_route, &all);
	ARRAY_EACH(route, &all)
		if (route->link == link && route->via != 0)
			ARRAY_PUSH(routes, *route);
}

static unsigned look_up(struct netlink *netlink, uint32_t address, unsigned flags)
{
	REQUEST(RTM_GETROUTE, 0, struct rtmsg);
	*head = (struct rtmsg){ .rtm_family = AF_INET, .rtm_dst_len = 32, .rtm_flags = flags };
	mnl_attr_put_u32(message, RTA_DST, htonl(address));
	AUTO_ARRAY route_array found = { 0 };
	netlink_ask(netlink, message, 0, "find a route", note_route, &found);
	return found.count > 0 ? found.items[0].link : 0;
}

unsigned route_find_link(struct netlink *netlink, uint32_t address)
{
	/* The table's entry names the link of a local address, but no link if it has several paths. */
	return look_up(netlink, address, RTM_F_FIB_MATCH) ?: look_up(netlink, address, 0);
}

/* AF_INET maps a router's address to its node's MAC, and AF_BRIDGE maps that to the node's address. */
static void change_neighbour(struct netlink *netlink, uint8_t family, unsigned vxlan, uint64_t node, uint32_t address,
			     bool adds)
{
	REQUEST(adds ? RTM_NEWNEIGH : RTM_DELNEIGH, adds ? REPLACE : 0, struct ndmsg);
	*head = (struct ndmsg){ .ndm_family = family,
				.ndm_ifindex = (int)vxlan,
				.ndm_state = NUD_PERMANENT,
				.ndm_flags = family == AF_BRIDGE ? NTF_SELF : 0 };
	put_mac(message, NDA_LLADDR, node);
	mnl_attr_put_u32(message, NDA_DST, htonl(address));
	if (family == AF_BRIDGE)
		mnl_attr_put_u32(message, NDA_VNI, vni_of(node));
	ask(netlink, message, adds ? 0 : ENOENT, adds ? "add a neighbour" : "delete a neighbour");
}

void tunnel_set(struct netlink *netlink, unsigned vxlan, uint32_t router, uint64_t node, uint32_t host)
{
	change_neighbour(netlink, AF_BRIDGE, vxlan, node, host, true);
	change_neighbour(netlink, AF_INET, vxlan, node, router, true);
}

void tunnel_delete(struct netlink *netlink, unsigned vxlan, uint32_t router, uint64_t node)
{
	change_neighbour(netlink, AF_INET, vxlan, node, router, false);
	change_neighbour(netlink, AF_BRIDGE, vxlan, node, INADDR_ANY, false);
}
