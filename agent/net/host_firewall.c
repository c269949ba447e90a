#include "agent/net/host_firewall.h"

#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <xxhash.h>

#include "agent/net/host_addresses.h"
#include "agent/net/host_rules.h"
#include "agent/net/namespace.h"
#include "agent/net/netfilter_link.h"
#include "proto/base/text.h"

#define NFTABLES(type) (NFNL_SUBSYS_NFTABLES << 8 | (type))
#define CONNTRACK(type) (NFNL_SUBSYS_CTNETLINK << 8 | (type))

static uint32_t number_of(const struct nlattr *attribute)
{
	return attribute ? ntohl(mnl_attr_get_u32(attribute)) : 0;
}

static const char *text_of(const struct nlattr *attribute)
{
	return attribute ? mnl_attr_get_str(attribute) : "";
}

/* Sends a request on a socket of its own. The kernel takes the table's name as attribute 1, and a set's as 2. */
static void query(uint16_t type, uint16_t flags, uint8_t family, const char *table, const char *set, mnl_cb_t each,
		  void *data)
{
	AUTO(netfilter_close) struct mnl_socket *socket = netfilter_open(HOST_NAMESPACE);
	_Alignas(struct nlmsghdr) char storage[NETFILTER_REQUEST_SIZE] = { 0 };
	struct nlmsghdr *message = netfilter_begin(storage, type, flags);
	((struct nfgenmsg *)mnl_nlmsg_get_payload(message))->nfgen_family = family;
	if (table)
		mnl_attr_put_strz(message, NFTA_SET_ELEM_LIST_TABLE, table);
	if (set)
		mnl_attr_put_strz(message, NFTA_SET_ELEM_LIST_SET, set);
	netfilter_ask(socket, message, each, data);
}

struct digest {
	const char *table;
	uint16_t parts[2]; /* the attributes that count. Handles and counts of uses do not. */
	uint64_t value;
};

static int add_to_digest(const struct nlmsghdr *reply, void *data)
{
	struct digest *digest = data;
	if (!text_equal(text_of(attribute_of(reply, NFTA_CHAIN_TABLE)), digest->table))
		return MNL_CB_OK;
	for (size_t i = 0; i < COUNT_OF(digest->parts); i++) {
		const struct nlattr *part = attribute_of(reply, digest->parts[i]);
		if (part)
			digest->value = XXH3_64bits_withSeed(part, mnl_attr_get_len(part), digest->value);
	}
	return MNL_CB_OK;
}

uint64_t firewall_digest(const char *table)
{
	struct digest digest = { table, { NFTA_TABLE_NAME, NFTA_TABLE_FLAGS } };
	query(NFTABLES(NFT_MSG_GETTABLE), NLM_F_ACK, NFPROTO_IPV4, table, NULL, add_to_digest, &digest);
	digest = (struct digest){ table, { NFTA_CHAIN_HOOK, NFTA_CHAIN_POLICY }, digest.value };
	query(NFTABLES(NFT_MSG_GETCHAIN), NLM_F_DUMP, NFPROTO_IPV4, NULL, NULL, add_to_digest, &digest);
	digest = (struct digest){ table, { NFTA_RULE_CHAIN, NFTA_RULE_EXPRESSIONS }, digest.value };
	query(NFTABLES(NFT_MSG_GETRULE), NLM_F_DUMP, NFPROTO_IPV4, table, NULL, add_to_digest, &digest);
	return digest.value;
}

static int count_elements(const struct nlmsghdr *reply, void *count)
{
	const struct nlattr *list = attribute_of(reply, NFTA_SET_ELEM_LIST_ELEMENTS), *element;
	if (list)
		mnl_attr_for_each_nested(element, list)
		{
			++*(size_t *)count;
		}
	return MNL_CB_OK;
}

size_t firewall_count_ports(const char *table)
{
	size_t count = 0;
	query(NFTABLES(NFT_MSG_GETSETELEM), NLM_F_DUMP, NFPROTO_IPV4, table, ONE_ADDRESS_MAP, count_elements, &count);
	query(NFTABLES(NFT_MSG_GETSETELEM), NLM_F_DUMP, NFPROTO_IPV4, table, EVERY_ADDRESS_MAP, count_elements, &count);
	return count;
}

static int note_our_links(const struct nlmsghdr *rule, void *is_named)
{
	const struct nlattr *body = attribute_of(rule, NFTA_RULE_EXPRESSIONS);
	if (body && memmem(body, mnl_attr_get_len(body), HOST_LINK_PREFIX, strlen(HOST_LINK_PREFIX)))
		*(bool *)is_named = true;
	return MNL_CB_OK;
}

static int note_blocker(const struct nlmsghdr *chain, void *data)
{
	char **blocker = data;
	uint8_t family = ((const struct nfgenmsg *)mnl_nlmsg_get_payload(chain))->nfgen_family;
	const struct nlattr *policy = attribute_of(chain, NFTA_CHAIN_POLICY);
	const char *table = text_of(attribute_of(chain, NFTA_CHAIN_TABLE));
	if (*blocker || (family != NFPROTO_IPV4 && family != NFPROTO_INET) || !policy || number_of(policy) != NF_DROP ||
	    number_of(attribute_in(attribute_of(chain, NFTA_CHAIN_HOOK), NFTA_HOOK_HOOKNUM)) != NF_INET_FORWARD)
		return MNL_CB_OK;
	bool is_named = false;
	query(NFTABLES(NFT_MSG_GETRULE), NLM_F_DUMP, family, table, NULL, note_our_links, &is_named);
	if (!is_named)
		*blocker = xasprintf("%.80s of the table %s %.80s", text_of(attribute_of(chain, NFTA_CHAIN_NAME)),
				     family == NFPROTO_IPV4 ? "ip" : "inet", table);
	return MNL_CB_OK;
}

char *firewall_find_blocker(void)
{
	char *blocker = NULL;
	query(NFTABLES(NFT_MSG_GETCHAIN), NLM_F_DUMP, NFPROTO_UNSPEC, NULL, NULL, note_blocker, &blocker);
	return blocker;
}

struct tuple {
	uint32_t protocol, source, destination, source_port, destination_port;
};

static struct tuple tuple_of(const struct nlattr *tuple)
{
	const struct nlattr *ip = attribute_in(tuple, CTA_TUPLE_IP), *transport = attribute_in(tuple, CTA_TUPLE_PROTO);
	const struct nlattr *protocol = attribute_in(transport, CTA_PROTO_NUM);
	const struct nlattr *from = attribute_in(transport, CTA_PROTO_SRC_PORT),
			    *to = attribute_in(transport, CTA_PROTO_DST_PORT);
	if (!protocol || !from || !to)
		return (struct tuple){ 0 };
	return (struct tuple){ .protocol = mnl_attr_get_u8(protocol),
			       .source = number_of(attribute_in(ip, CTA_IP_V4_SRC)),
			       .destination = number_of(attribute_in(ip, CTA_IP_V4_DST)),
			       .source_port = ntohs(mnl_attr_get_u16(from)),
			       .destination_port = ntohs(mnl_attr_get_u16(to)) };
}

struct purge {
	uint32_t router_end;
	const udp_port_array *ports;
	id_array addresses;
	struct mnl_socket *deleter; /* the other socket is busy with the dump */
};

static int compare_ports(const void *a, const void *b)
{
	return COMPARE(((const struct udp_port *)a)->key, ((const struct udp_port *)b)->key);
}

static uint32_t inner_port(const udp_port_array *ports, uint32_t number, uint32_t address)
{
	struct udp_port wanted = { port_key(IPPROTO_UDP, number, address) };
	const struct udp_port *found =
		ports->count > 0 ? bsearch(&wanted, ports->items, ports->count, sizeof(wanted), compare_ports) : NULL;
	return found ? found->inner : 0;
}

static bool is_stale(const struct purge *purge, struct tuple original, struct tuple reply)
{
	/* A task's flow to the outside that began while the table was missing was never masqueraded. */
	if (!host_addresses_have(&purge->addresses, original.destination))
		return original.source == purge->router_end && reply.destination == purge->router_end &&
		       reply.source == original.destination;
	uint32_t wanted = inner_port(purge->ports, original.destination_port, original.destination)
				  ?: inner_port(purge->ports, original.destination_port, 0);
	return wanted != (reply.source == purge->router_end ? reply.source_port : 0);
}

static int forget_if_stale(const struct nlmsghdr *flow, void *data)
{
	const struct purge *purge = data;
	const struct nlattr *reply = attribute_of(flow, CTA_TUPLE_REPLY);
	struct tuple original = tuple_of(attribute_of(flow, CTA_TUPLE_ORIG));
	if (reply && original.protocol == IPPROTO_UDP && is_stale(purge, original, tuple_of(reply)))
		conntrack_delete(purge->deleter, reply);
	return MNL_CB_OK;
}

void firewall_forget_stale_udp(uint32_t router_end, udp_port_array *ports)
{
	ARRAY_SORT(ports, compare_ports);
	struct purge purge = { router_end, ports, .deleter = netfilter_open(HOST_NAMESPACE) };
	host_addresses_list(&purge.addresses);
	query(CONNTRACK(IPCTNL_MSG_CT_GET), NLM_F_DUMP, NFPROTO_IPV4, NULL, NULL, forget_if_stale, &purge);
	netfilter_close(&purge.deleter);
	array_clear(&purge.addresses);
}
