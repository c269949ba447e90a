#include "agent/net/encryption.h"

#include <netinet/in.h>

#include "agent/base/step.h"
#include "agent/net/layout.h"
#include "agent/net/namespace.h"
#include "proto/base/id.h"
#include "proto/base/text.h"

enum { LEAST_KEY_DELAY_MS = 20, KEY_DELAY_SPREAD_MS = 100 };
enum { FIRST_LOOPBACK_PORT = 20000, LOOPBACK_PORTS = 10000 };

int encryption_probe(struct error *err)
{
	AUTO_CLOSE int namespace = namespace_new(err);
	if (namespace < 0)
		return namespace;
	AUTO(netlink_close) struct netlink netlink;
	netlink_open(&netlink, namespace);
	link_add_wireguard(&netlink, ENCRYPTED_LINK, namespace, HOST_LINK_MTU);
	return netlink_finish(&netlink, err);
}

/* WireGuard binds its port on every address, so agents that share a loopback each need their own. */
static uint16_t port_of(const struct endpoint *router)
{
	return ipv4_is_loopback(router->host) ? (uint16_t)(FIRST_LOOPBACK_PORT + router->node % LOOPBACK_PORTS)
					      : WIREGUARD_PORT;
}

static bool is_peer(const struct encryption *encryption, const struct endpoint *endpoint)
{
	return endpoint && endpoint->network_key && endpoint->router != encryption->state->router;
}

static bool is_encrypted_task(const struct endpoint *endpoint)
{
	return endpoint && endpoint->is_encrypted && endpoint->task != 0 && key_is_address(endpoint->key);
}

static void note_failure(struct encryption *encryption)
{
	netlink_finish(&encryption->wireguard.netlink, &encryption->fault);
}

static void add_peer(struct encryption *encryption, const struct endpoint *router)
{
	struct wireguard *wireguard = &encryption->wireguard;
	wireguard_set_peer(wireguard, router->network_key, router->host, port_of(router));
	wireguard_allow(wireguard, router->network_key, router->router);
	wireguard_allow(wireguard, router->network_key, TWIN_OF(router->router));
	wireguard_greet(wireguard, router->network_key);
}

/* The address is not taken back when the task goes. It has no route then, and moves when it is given out again. */
static void add_task(struct encryption *encryption, const struct endpoint *task)
{
	const struct endpoint *router = net_state_endpoint(encryption->state, task->router);
	if (is_peer(encryption, router))
		wireguard_allow(&encryption->wireguard, router->network_key, (uint32_t)task->key);
}

static void schedule_key(struct encryption *encryption)
{
	encryption->key_due_ms = clock_monotonic_ms() + LEAST_KEY_DELAY_MS + id_random() % KEY_DELAY_SPREAD_MS;
}

/* Removes the peers that are no longer wanted, and schedules our key if the kernel has another. */
static void review_peers(struct encryption *encryption)
{
	AUTO(wireguard_status_clear) struct wireguard_status present = wireguard_read(&encryption->wireguard);
	if (!text_equal(present.key, encryption->key.public_key))
		schedule_key(encryption);
	AUTO_ARRAY string_array wanted = { 0 };
	TABLE_EACH(known, encryption->state->endpoints)
		if (is_peer(encryption, &known->endpoint))
			ARRAY_PUSH(&wanted, known->endpoint.network_key);
	ARRAY_SORT(&wanted, compare_texts);
	ARRAY_EACH(peer, &present.peers)
		if (wanted.count == 0 || !bsearch(peer, wanted.items, wanted.count, sizeof(*peer), compare_texts))
			wireguard_remove_peer(&encryption->wireguard, *peer);
}

static int build_link(struct encryption *encryption, struct netlink *router, int namespace, uint32_t mtu,
		      struct error *err)
{
	const struct endpoint *own = net_state_own_router(encryption->state);
	AUTO(netlink_close) struct netlink host;
	netlink_open(&host, HOST_NAMESPACE);
	if (link_index(router, ENCRYPTED_LINK) == 0)
		link_add_wireguard(&host, ENCRYPTED_LINK, namespace, mtu);
	int r = netlink_finish(&host, err);
	if (r < 0)
		return r;
	wireguard_open(&encryption->wireguard, namespace, ENCRYPTED_LINK);
	wireguard_set_port(&encryption->wireguard, port_of(own));
	if ((r = netlink_finish(&encryption->wireguard.netlink, err)) < 0)
		return r;
	unsigned link = link_raise(router, ENCRYPTED_LINK);
	if ((r = netlink_finish(router, err)) < 0)
		return error_prefix(err, r, "WireGuard needs the UDP port %u", port_of(own));
	link_set_mtu(router, link, mtu);
	address_add(router, link, TWIN_OF(own->router), 32);
	route_set(router, (struct route){ TWIN_SUBNET, link });
	if ((r = netlink_finish(router, err)) == 0)
		encryption->link = link;
	return r;
}

void encryption_build(struct encryption *encryption, int namespace, uint32_t mtu)
{
	encryption_close(encryption);
	AUTO(netlink_close) struct netlink router;
	netlink_open(&router, namespace);
	if (!net_state_encrypts(encryption->state)) {
		link_delete(&router, ENCRYPTED_LINK);
		netlink_finish(&router, &encryption->fault);
	} else if (build_link(encryption, &router, namespace, mtu, &encryption->fault) == 0) {
		review_peers(encryption);
		note_failure(encryption);
	}
}

void encryption_add_endpoint(struct encryption *encryption, const struct endpoint *endpoint)
{
	if (encryption->link == 0)
		return;
	if (is_peer(encryption, endpoint))
		add_peer(encryption, endpoint);
	if (is_encrypted_task(endpoint))
		add_task(encryption, endpoint);
	note_failure(encryption);
}

bool encryption_may_recover(struct encryption *encryption, int namespace)
{
	if (!*encryption->fault.message)
		return false;
	AUTO(netlink_close) struct netlink router;
	netlink_open(&router, namespace);
	link_raise(&router, ENCRYPTED_LINK);
	return netlink_finish(&router, &(struct error){ 0 }) != -EADDRINUSE;
}

static void change_peer(struct encryption *encryption, const struct endpoint *before, const struct endpoint *after)
{
	const char *old_key = is_peer(encryption, before) ? before->network_key : NULL;
	const char *new_key = is_peer(encryption, after) ? after->network_key : NULL;
	bool is_same_key = old_key && text_equal(old_key, new_key);
	if (new_key && !(is_same_key && before->host == after->host))
		add_peer(encryption, after);
	if (new_key && !is_same_key)
		TABLE_EACH(known, encryption->state->endpoints)
			if (is_encrypted_task(&known->endpoint) && known->endpoint.router == after->router)
				wireguard_allow(&encryption->wireguard, new_key, (uint32_t)known->endpoint.key);
	if (old_key && !is_same_key)
		wireguard_remove_peer(&encryption->wireguard, old_key);
}

void encryption_change_endpoint(struct encryption *encryption, const struct endpoint *before,
				const struct endpoint *after)
{
	if (encryption->link == 0)
		return;
	change_peer(encryption, before, after);
	if (is_encrypted_task(after) && !(is_encrypted_task(before) && before->router == after->router))
		add_task(encryption, after);
	if (before && after && after->key == encryption->state->router &&
	    !text_equal(before->network_key, after->network_key))
		schedule_key(encryption);
	note_failure(encryption);
}

uint64_t encryption_step(struct encryption *encryption)
{
	if (encryption->key_due_ms == 0)
		return STEP_NEVER;
	uint64_t now_ms = clock_monotonic_ms();
	if (now_ms < encryption->key_due_ms)
		return encryption->key_due_ms - now_ms;
	encryption->key_due_ms = 0;
	const struct endpoint *own = net_state_own_router(encryption->state);
	/* Until the managers list our newest key, the peers know only the one that the kernel has. */
	if (!own || !encryption->key.public_key || !text_equal(own->network_key, encryption->key.public_key))
		return STEP_NEVER;
	wireguard_set_private_key(&encryption->wireguard, encryption->key.private_key.data);
	TABLE_EACH(known, encryption->state->endpoints)
		if (is_peer(encryption, &known->endpoint))
			wireguard_greet(&encryption->wireguard, known->endpoint.network_key);
	note_failure(encryption);
	return STEP_NEVER;
}

bool encryption_has_absent_peer(const struct encryption *encryption)
{
	TABLE_EACH(known, encryption->state->endpoints) {
		const struct endpoint *task = &known->endpoint;
		if (encryption->link != 0 && task->is_encrypted && task->serving && task->node_is_down &&
		    task->router != encryption->state->router && !net_state_is_silent(encryption->state, task->router))
			return true;
	}
	return false;
}

void encryption_close(struct encryption *encryption)
{
	netlink_close(&encryption->wireguard.netlink);
	encryption->link = 0;
	encryption->key_due_ms = 0;
	encryption->fault = (struct error){ 0 };
}
