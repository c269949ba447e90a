#include "agent/net/router.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/net/mtu.h"
#include "agent/net/namespace.h"
#include "agent/net/netfilter.h"
#include "agent/net/router_watch.h"
#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/text.h"

/* The link to the host takes one pair of link-local addresses, between 169.254.64.0 and 169.254.127.255. */
#define FIRST_PAIR UINT32_C(0xa9fe4000)
enum { ADDRESS_PAIRS = 8192, ENDPOINTS_PER_STEP = 200 };

void router_init(struct router *router, const struct net_state *state, uint64_t node, char *path)
{
	*router = (struct router){
		.state = state, .node = node, .path = path, .namespace = -1, .encryption.state = state
	};
	snprintf(router->host_link.name.text, IFNAMSIZ, HOST_LINK_PREFIX "%.12s", id_text(node).text);
	snprintf(router->host_link.table.text, sizeof(router->host_link.table.text), "paddock_%.16s",
		 id_text(node).text);
}

/* Keeps the pair of addresses that our link has, or else picks one that no other agent on this host uses. */
static int choose_address_pair(struct router *router, struct error *err)
{
	struct ifaddrs *all;
	if (getifaddrs(&all) < 0)
		return error_errno(err, "cannot list the host's addresses");
	AUTO_ARRAY id_array taken = { 0 };
	uint32_t pair = (uint32_t)(router->node % ADDRESS_PAIRS);
	for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
		if (!each->ifa_addr || each->ifa_addr->sa_family != AF_INET)
			continue;
		uint32_t its = (ntohl(((struct sockaddr_in *)each->ifa_addr)->sin_addr.s_addr) - FIRST_PAIR) / 2;
		if (its < ADDRESS_PAIRS && text_equal(each->ifa_name, router->host_link.name.text))
			pair = its;
		else
			ARRAY_PUSH(&taken, its);
	}
	freeifaddrs(all);
	for (size_t tries = 0; tries < ADDRESS_PAIRS && id_array_has(&taken, pair); tries++)
		pair = (pair + 1) % ADDRESS_PAIRS;
	router->host_link.host_end = FIRST_PAIR + 2 * pair;
	router->host_link.router_end = router->host_link.host_end + 1;
	return 0;
}

/* Resets the sysctls that a new namespace inherits from the host. Our rules check source addresses themselves. */
static int tune_link(const struct router *router, const char *link, struct error *err)
{
	static const char *const zeroed[] = { "rp_filter", "arp_ignore", "arp_filter", "send_redirects" };
	int r = 0;
	for (size_t i = 0; i < COUNT_OF(zeroed) && r == 0; i++) {
		AUTO_FREE char *name = xasprintf("ipv4/conf/%s/%s", link, zeroed[i]);
		r = namespace_set(router->namespace, name, "0", err);
	}
	return r;
}

static int tune(const struct router *router, struct error *err)
{
	if (tune_link(router, "default", err) < 0 || tune_link(router, "all", err) < 0)
		return -EIO;
	/* A UDP client learns of a refusal only by ICMP, of which the kernel would send it one a second. */
	if (namespace_set(router->namespace, "ipv4/icmp_ratemask", "0", err) < 0)
		return -EIO;
	int r = namespace_set(router->namespace, "ipv6/conf/default/disable_ipv6", "1", err);
	return r == -ENOENT ? 0 : r;
}

static int join_host(struct router *router, struct error *err)
{
	const struct host_link *host_link = &router->host_link;
	AUTO(netlink_close) struct netlink host;
	netlink_open(&host, HOST_NAMESPACE);
	/* If the router lacks its end, any link of our name on the host leads to a router that was lost. */
	if (link_index(&router->netlink, TO_HOST_LINK) == 0)
		link_delete(&host, host_link->name.text);
	link_add_veth(&host, host_link->name.text, TO_HOST_LINK, router->namespace, HOST_LINK_MTU);
	unsigned link = link_raise(&host, host_link->name.text);
	address_add(&host, link, host_link->host_end, 32);
	route_set(&host, (struct route){ { host_link->router_end, 32 }, link });
	if (link_index(&router->netlink, MESH_LINK) == 0)
		link_add_vxlan(&host, MESH_LINK, router->namespace, router->node, router->mtu);
	return netlink_finish(&host, err);
}

static uint32_t wanted_mtu(const struct router *router)
{
	return router->given_mtu ?: mtu_of_mesh(router->state);
}

static bool is_remote(const struct router *router, const struct endpoint *endpoint)
{
	return endpoint && endpoint->network != NETWORK_OF_INGRESS && endpoint->node != router->node &&
	       endpoint->router != 0;
}

/* Its link is 0 if it must be encrypted and cannot be. */
static struct route route_to(const struct router *router, const struct endpoint *endpoint)
{
	unsigned link = endpoint->is_encrypted ? router->encryption.link : router->mesh;
	return (struct route){ { (uint32_t)endpoint->key, 32 }, link, endpoint->router };
}

static bool is_route_wanted(const struct router *router, const struct route *route)
{
	const struct endpoint *endpoint = net_state_endpoint(router->state, route->to.first);
	return route->to.length == 32 && is_remote(router, endpoint) && endpoint->router == route->via;
}

static void retire_route(struct router *router, struct route route)
{
	if (route.link != 0)
		*ARRAY_ADD(&router->old_routes) = (struct old_route){ route, clock_monotonic_ms() };
}

static void build_routes(struct router *router)
{
	AUTO_ARRAY route_array present = { 0 };
	route_list(&router->netlink, router->mesh, &present);
	if (router->encryption.link != 0)
		route_list(&router->netlink, router->encryption.link, &present);
	ARRAY_EACH(route, &present)
		if (!is_route_wanted(router, route))
			retire_route(router, *route);
	/* Routers go first, since WireGuard must know a peer before its tasks. */
	TABLE_EACH(known, router->state->endpoints)
		if (known->endpoint.network == NETWORK_OF_ROUTERS)
			ARRAY_PUSH(&router->backlog, known->endpoint.key);
	TABLE_EACH(known, router->state->endpoints)
		if (known->endpoint.network != NETWORK_OF_ROUTERS)
			ARRAY_PUSH(&router->backlog, known->endpoint.key);
}

static void add_route(struct router *router, const struct endpoint *endpoint)
{
	if (!is_remote(router, endpoint))
		return;
	if (endpoint->network == NETWORK_OF_ROUTERS)
		tunnel_set(&router->netlink, router->mesh, endpoint->router, endpoint->node, endpoint->host);
	if (route_to(router, endpoint).link != 0)
		route_set(&router->netlink, route_to(router, endpoint));
}

static void clear_backlog(struct router *router)
{
	array_clear(&router->backlog);
	router->backlog_done = 0;
}

int router_add_endpoints(struct router *router, struct error *err)
{
	if (router->backlog.count == 0)
		return netlink_finish(&router->netlink, err);
	OWN_CHANGES(router);
	size_t end = MIN(router->backlog_done + ENDPOINTS_PER_STEP, router->backlog.count);
	while (router->backlog_done < end) {
		const struct endpoint *endpoint =
			net_state_endpoint(router->state, router->backlog.items[router->backlog_done++]);
		encryption_add_endpoint(&router->encryption, endpoint);
		add_route(router, endpoint);
	}
	if (end == router->backlog.count)
		clear_backlog(router);
	return netlink_finish(&router->netlink, err) ?: router->backlog.count > 0 ? -EINPROGRESS : 0;
}

static void delete_old_routes(struct router *router)
{
	typeof(router->old_routes) left = { 0 };
	uint64_t now_ms = clock_monotonic_ms();
	ARRAY_EACH(old, &router->old_routes) {
		if (now_ms < old->since_ms + LATE_NEWS_MS)
			ARRAY_PUSH(&left, *old);
		else if (!is_route_wanted(router, &old->route))
			route_delete(&router->netlink, old->route);
	}
	array_clear(&router->old_routes);
	router->old_routes = left;
}

int router_build(struct router *router, struct error *err)
{
	router_close(router);
	uint32_t address = router->state->router;
	router->mtu = wanted_mtu(router);
	bool is_new = !namespace_is_kept(router->path);
	int r = router->namespace = namespace_keep(router->path, err);
	if (r < 0 || (r = tune(router, err)) < 0 || (r = choose_address_pair(router, err)) < 0)
		return r;
	if (is_new && (r = namespace_set(router->namespace, "ipv4/ip_forward", "0", err)) < 0)
		return r;
	struct netlink *netlink = &router->netlink;
	netlink_open(netlink, router->namespace);
	if (router->address != 0 && router->address != address) {
		link_delete(netlink, MESH_LINK);
		link_delete(netlink, ENCRYPTED_LINK);
	}
	router->address = address;
	if ((r = join_host(router, err)) < 0)
		return r;
	address_add(netlink, link_raise(netlink, "lo"), GATEWAY_ADDRESS, 32);
	unsigned to_host = link_raise(netlink, TO_HOST_LINK);
	link_set_mtu(netlink, to_host, HOST_LINK_MTU);
	address_add(netlink, to_host, router->host_link.router_end, 32);
	route_set(netlink, (struct route){ { 0, 0 }, to_host, router->host_link.host_end });
	router->mesh = link_raise(netlink, MESH_LINK);
	link_set_mtu(netlink, router->mesh, router->mtu);
	address_add(netlink, router->mesh, address, 32);
	encryption_build(&router->encryption, router->namespace, ENCRYPTED_MTU(router->mtu));
	build_routes(router);
	return netlink_finish(netlink, err) ?: router_watch_open(router, err);
}

int router_guard(struct router *router, struct error *err)
{
	OWN_CHANGES(router);
	AUTO(string_array_clear) string_array links = { 0 };
	{
		INSIDE(router->namespace);
		directory_list("/proc/sys/net/ipv4/conf", &links);
	}
	ARRAY_EACH(link, &links) {
		AUTO_FREE char *forwarding = xasprintf("ipv4/conf/%s/forwarding", *link);
		int r = tune_link(router, *link, err) ?: namespace_set(router->namespace, forwarding, "1", err);
		if (r < 0 && r != -ENOENT) /* a task's link may have just gone */
			return r;
	}
	return 0;
}

const char *router_check(struct router *router)
{
	OWN_CHANGES(router);
	delete_old_routes(router);
	/* The kernel announces changes to only some sysctls. */
	if (router->is_damaged || tune(router, &(struct error){ 0 }) < 0)
		return "something has changed its links, routes or settings";
	if (encryption_may_recover(&router->encryption, router->namespace))
		return "its encryption may work now";
	return wanted_mtu(router) != router->mtu ? "the MTU of the host's link has changed" : NULL;
}

int router_start(struct router *router, struct error *err)
{
	OWN_CHANGES(router);
	return namespace_set(router->namespace, "ipv4/ip_forward", "1", err);
}

void router_close(struct router *router)
{
	router_watch_close(router);
	array_clear(&router->old_routes);
	clear_backlog(router);
	netlink_close(&router->netlink);
	encryption_close(&router->encryption);
	if (router->namespace >= 0)
		close(router->namespace);
	router->namespace = -1;
}

int router_destroy(struct router *router, struct error *err)
{
	router_close(router);
	int r = 0;
	/*
	 * Delete the links now. The kernel would do so with the namespace, but later, and we may need their names
	 * first.
	 */
	AUTO_CLOSE int namespace = namespace_is_kept(router->path) ? namespace_keep(router->path, err) : -1;
	if (namespace >= 0) {
		AUTO(netlink_close) struct netlink netlink;
		netlink_open(&netlink, namespace);
		link_delete(&netlink, TO_HOST_LINK);
		link_delete(&netlink, MESH_LINK);
		link_delete(&netlink, ENCRYPTED_LINK);
		r = netlink_finish(&netlink, err);
	}
	if (r == 0)
		namespace_drop(router->path);
	return r;
}

void router_change_endpoint(struct router *router, const struct endpoint *before, const struct endpoint *after)
{
	struct netlink *netlink = &router->netlink;
	if (before && after && before->node == after->node && before->router == after->router &&
	    before->host == after->host && before->is_encrypted == after->is_encrypted)
		return;
	OWN_CHANGES(router);
	if (is_remote(router, before) && before->network == NETWORK_OF_ROUTERS) {
		route_delete(netlink, route_to(router, before));
		tunnel_delete(netlink, router->mesh, before->router, before->node);
	} else if (is_remote(router, before)) {
		/* Our rules may still name the task, and its node may be passing connections on in its name. */
		retire_route(router, route_to(router, before));
	}
	add_route(router, after);
	/* WireGuard may not know its node yet. */
	if (after && router->backlog.count > 0)
		ARRAY_PUSH(&router->backlog, after->key);
}

struct short_text router_link_of(const struct member *member)
{
	struct short_text name;
	snprintf(name.text, IFNAMSIZ, TASK_LINK_PREFIX "%.14s", id_text(member->task).text + 2);
	return name;
}

static int plug_inside(const struct member *member, int namespace, uint32_t mtu, struct error *err)
{
	AUTO(netlink_close) struct netlink inside;
	netlink_open(&inside, namespace);
	link_raise(&inside, "lo");
	const struct task_attachment *main_attachment = member_main_attachment(member);
	if (!main_attachment)
		return netlink_finish(&inside, err);
	unsigned link = link_raise(&inside, "eth0");
	link_set_mtu(&inside, link, mtu);
	ARRAY_EACH(attachment, &member->network.attachments) {
		address_add(&inside, link, attachment->address, attachment->prefix_length);
		route_set(&inside, (struct route){ .to = attachment_subnet(attachment),
						   .link = link,
						   .via = GATEWAY_ADDRESS,
						   .source = attachment->address });
	}
	route_set(&inside,
		  (struct route){
			  .to = { 0, 0 }, .link = link, .via = GATEWAY_ADDRESS, .source = main_attachment->address });
	return netlink_finish(&inside, err);
}

int router_plug(struct router *router, const struct member *member, int namespace, struct error *err)
{
	uint32_t mtu = mtu_of_member(member, router->mtu);
	if (member->network.attachments.count == 0)
		return plug_inside(member, namespace, mtu, err);
	struct netlink *netlink = &router->netlink;
	OWN_CHANGES(router);
	link_add_veth(netlink, router_link_of(member).text, "eth0", namespace, mtu);
	unsigned link = link_raise(netlink, router_link_of(member).text);
	link_set_mtu(netlink, link, mtu);
	ARRAY_EACH(attachment, &member->network.attachments)
		route_set(netlink, (struct route){ { attachment->address, 32 }, link });
	int r = netlink_finish(netlink, err);
	return r < 0 ? r : plug_inside(member, namespace, mtu, err);
}

/*
 * Removes the task's routes. Its link goes with its namespace, since deleting it here would block the loop for tens of
 * milliseconds.
 */
void router_unplug(struct router *router, const struct member *member)
{
	OWN_CHANGES(router);
	unsigned link = link_index(&router->netlink, router_link_of(member).text);
	if (link != 0)
		ARRAY_EACH(attachment, &member->network.attachments)
			route_delete(&router->netlink, (struct route){ { attachment->address, 32 }, link });
}
