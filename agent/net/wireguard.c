#include "agent/net/wireguard.h"

#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <linux/genetlink.h>
#include <linux/wireguard.h>
#include <openssl/evp.h>

enum { REQUEST_SIZE = 512, KEY_TEXT_LENGTH = 44 };

struct request {
	_Alignas(struct nlmsghdr) char storage[REQUEST_SIZE];
	struct nlmsghdr *message;
	struct nlattr *peers, *peer;
};

void wireguard_status_clear(struct wireguard_status *status)
{
	free(status->key);
	string_array_clear(&status->peers);
}

char *wireguard_key_text(const uint8_t key[WIREGUARD_KEY_SIZE])
{
	char text[KEY_TEXT_LENGTH + 1];
	EVP_EncodeBlock((uint8_t *)text, key, WIREGUARD_KEY_SIZE);
	return xstrdup(text);
}

static void begin(struct request *request, uint16_t family, uint8_t command, uint16_t flags)
{
	*request = (struct request){ 0 };
	request->message = mnl_nlmsg_put_header(request->storage);
	request->message->nlmsg_type = family;
	request->message->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	struct genlmsghdr *head = mnl_nlmsg_put_extra_header(request->message, sizeof(*head));
	*head = (struct genlmsghdr){ .cmd = command, .version = WG_GENL_VERSION };
}

static void begin_change(struct request *request, const struct wireguard *wireguard)
{
	begin(request, wireguard->family, WG_CMD_SET_DEVICE, 0);
	mnl_attr_put_strz(request->message, WGDEVICE_A_IFNAME, wireguard->link);
}

static void begin_peer_change(struct request *request, const struct wireguard *wireguard, const char *peer,
			      uint32_t flags)
{
	uint8_t key[WIREGUARD_KEY_SIZE + 1] = { 0 }; /* OpenSSL decodes the padding too */
	EVP_DecodeBlock(key, (const uint8_t *)peer, (int)strnlen(peer, KEY_TEXT_LENGTH));
	begin_change(request, wireguard);
	request->peers = mnl_attr_nest_start(request->message, WGDEVICE_A_PEERS);
	request->peer = mnl_attr_nest_start(request->message, 0);
	mnl_attr_put(request->message, WGPEER_A_PUBLIC_KEY, WIREGUARD_KEY_SIZE, key);
	mnl_attr_put_u32(request->message, WGPEER_A_FLAGS, flags);
}

static void finish(struct request *request, struct wireguard *wireguard, const char *aim)
{
	if (request->peer) {
		mnl_attr_nest_end(request->message, request->peer);
		mnl_attr_nest_end(request->message, request->peers);
	}
	netlink_ask(&wireguard->netlink, request->message, 0, aim, NULL, NULL);
}

static int note_family(const struct nlmsghdr *reply, void *family)
{
	const struct nlattr *id = netlink_attribute(reply, GENL_HDRLEN, CTRL_ATTR_FAMILY_ID);
	*(uint16_t *)family = id ? mnl_attr_get_u16(id) : 0;
	return MNL_CB_OK;
}

void wireguard_open(struct wireguard *wireguard, int namespace, const char *link)
{
	*wireguard = (struct wireguard){ .link = link };
	netlink_open_protocol(&wireguard->netlink, namespace, NETLINK_GENERIC);
	struct request request;
	begin(&request, GENL_ID_CTRL, CTRL_CMD_GETFAMILY, 0);
	mnl_attr_put_strz(request.message, CTRL_ATTR_FAMILY_NAME, WG_GENL_NAME);
	netlink_ask(&wireguard->netlink, request.message, 0, "find WireGuard", note_family, &wireguard->family);
}

static int note_peer(const struct nlattr *peer, void *peers)
{
	const struct nlattr *key = attribute_in(peer, WGPEER_A_PUBLIC_KEY);
	if (key)
		ARRAY_PUSH((string_array *)peers, wireguard_key_text(mnl_attr_get_payload(key)));
	return MNL_CB_OK;
}

static int note_status(const struct nlmsghdr *reply, void *data)
{
	struct wireguard_status *status = data;
	const struct nlattr *key = netlink_attribute(reply, GENL_HDRLEN, WGDEVICE_A_PUBLIC_KEY);
	const struct nlattr *peers = netlink_attribute(reply, GENL_HDRLEN, WGDEVICE_A_PEERS);
	if (key && !status->key)
		status->key = wireguard_key_text(mnl_attr_get_payload(key));
	return peers ? mnl_attr_parse_nested(peers, note_peer, &status->peers) : MNL_CB_OK;
}

struct wireguard_status wireguard_read(struct wireguard *wireguard)
{
	struct request request;
	begin(&request, wireguard->family, WG_CMD_GET_DEVICE, NLM_F_DUMP);
	mnl_attr_put_strz(request.message, WGDEVICE_A_IFNAME, wireguard->link);
	struct wireguard_status status = { 0 };
	netlink_ask(&wireguard->netlink, request.message, 0, "read WireGuard's settings", note_status, &status);
	return status;
}

void wireguard_set_port(struct wireguard *wireguard, uint16_t port)
{
	struct request request;
	begin_change(&request, wireguard);
	mnl_attr_put_u16(request.message, WGDEVICE_A_LISTEN_PORT, port);
	finish(&request, wireguard, "set WireGuard's port");
}

void wireguard_set_private_key(struct wireguard *wireguard, const uint8_t key[WIREGUARD_KEY_SIZE])
{
	struct request request;
	begin_change(&request, wireguard);
	mnl_attr_put(request.message, WGDEVICE_A_PRIVATE_KEY, WIREGUARD_KEY_SIZE, key);
	finish(&request, wireguard, "set WireGuard's key");
}

void wireguard_set_peer(struct wireguard *wireguard, const char *peer, uint32_t host, uint16_t port)
{
	struct request request;
	begin_peer_change(&request, wireguard, peer, 0);
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(host) } };
	mnl_attr_put(request.message, WGPEER_A_ENDPOINT, sizeof(address), &address);
	finish(&request, wireguard, "add a WireGuard peer");
}

void wireguard_allow(struct wireguard *wireguard, const char *peer, uint32_t address)
{
	struct request request;
	begin_peer_change(&request, wireguard, peer, WGPEER_F_UPDATE_ONLY);
	struct nlattr *list = mnl_attr_nest_start(request.message, WGPEER_A_ALLOWEDIPS);
	struct nlattr *item = mnl_attr_nest_start(request.message, 0);
	mnl_attr_put_u16(request.message, WGALLOWEDIP_A_FAMILY, AF_INET);
	mnl_attr_put_u32(request.message, WGALLOWEDIP_A_IPADDR, htonl(address));
	mnl_attr_put_u8(request.message, WGALLOWEDIP_A_CIDR_MASK, 32);
	mnl_attr_nest_end(request.message, item);
	mnl_attr_nest_end(request.message, list);
	finish(&request, wireguard, "give a WireGuard peer an address");
}

static void set_keepalive(struct wireguard *wireguard, const char *peer, uint16_t interval_s)
{
	struct request request;
	begin_peer_change(&request, wireguard, peer, WGPEER_F_UPDATE_ONLY);
	mnl_attr_put_u16(request.message, WGPEER_A_PERSISTENT_KEEPALIVE_INTERVAL, interval_s);
	finish(&request, wireguard, "greet a WireGuard peer");
}

/* The kernel sends a first keepalive when they are turned on. */
void wireguard_greet(struct wireguard *wireguard, const char *peer)
{
	set_keepalive(wireguard, peer, UINT16_MAX);
	set_keepalive(wireguard, peer, 0);
}

void wireguard_remove_peer(struct wireguard *wireguard, const char *peer)
{
	struct request request;
	begin_peer_change(&request, wireguard, peer, WGPEER_F_REMOVE_ME);
	finish(&request, wireguard, "remove a WireGuard peer");
}
