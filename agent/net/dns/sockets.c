#include "agent/net/dns/sockets.h"

#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/sockios.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "agent/net/dns/answers.h"
#include "agent/net/layout.h"
#include "agent/net/namespace.h"

#define TABLE "paddock_dns"
/* The ports above the ephemeral range, which programs seldom listen on. */
enum { FIRST_PORT = 61000, PORTS = 4535, MOST_PORT_TRIES = 64 };
/* A queue holds some thousands of queries, so that none is lost in a burst or while a server starts. */
enum { QUEUE_BYTES = 2 << 20, BACKLOG = 4096, BATCH_SIZE = 8192 };
/* Both chains lie outside connection tracking, so a task's own firewall sees one consistent flow. */
enum { QUERY_PRIORITY = -310, REPLY_PRIORITY = 310 };

int unbound_socket(int namespace, int type, struct error *err)
{
	INSIDE(namespace);
	int fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	return fd < 0 ? error_errno(err, "cannot make a socket for DNS") : fd;
}

static bool listen_at(int fd, int type, uint32_t address, uint16_t port)
{
	struct sockaddr_in own = { AF_INET, htons(port), { htonl(address) } };
	if (type == SOCK_DGRAM) {
		setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ QUEUE_BYTES }, sizeof(int));
		setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &(int){ QUEUE_BYTES }, sizeof(int));
	}
	return setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &(int){ 1 }, sizeof(int)) == 0 &&
	       bind(fd, (struct sockaddr *)&own, sizeof(own)) == 0 && (type == SOCK_DGRAM || listen(fd, BACKLOG) == 0);
}

int gateway_socket(int router, int type, uint32_t source, struct error *err)
{
	AUTO_CLOSE int fd = unbound_socket(router, type, err);
	if (fd < 0)
		return fd;
	/* A UDP socket that is connected to port 0 gets the datagrams from every port of that address. */
	struct sockaddr_in peer = { AF_INET, 0, { htonl(source) } };
	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    !listen_at(fd, type, GATEWAY_ADDRESS, DNS_PORT) ||
	    (source != 0 && connect(fd, (struct sockaddr *)&peer, sizeof(peer)) < 0))
		return error_errno(err, "cannot listen for DNS queries");
	return TAKE_FD(fd);
}

int loopback_socket(int namespace, int type, uint64_t task, struct error *err)
{
	AUTO_CLOSE int fd = unbound_socket(namespace, type, err);
	if (fd < 0)
		return fd;
	for (unsigned tries = 0; tries < MOST_PORT_TRIES; tries++)
		if (listen_at(fd, type, LOOPBACK_DNS_ADDRESS, (uint16_t)(FIRST_PORT + (task + tries) % PORTS)))
			return TAKE_FD(fd);
	return error_errno(err, "cannot listen for DNS queries on 127.0.0.11");
}

bool socket_is_in(int socket, int namespace)
{
	AUTO_CLOSE int its = ioctl(socket, SIOCGSKNS);
	struct stat found, wanted;
	return its >= 0 && fstat(its, &found) == 0 && fstat(namespace, &wanted) == 0 && found.st_ino == wanted.st_ino;
}

/*
 * The rules are written through netlink, since they must be there before the task starts and running `nft` would block
 * the loop. They rewrite ports without NAT, which would turn connection tracking on for all of the task's traffic:
 *
 *	chain queries { hook output; ip daddr 127.0.0.11 udp dport 53 udp dport set PORT; the same for tcp }
 *	chain replies { hook input; ip saddr 127.0.0.11 udp sport PORT udp sport set 53; the same for tcp }
 */
struct batch {
	_Alignas(struct nlmsghdr) char data[BATCH_SIZE];
	struct nlmsghdr *last;
};

static struct nlmsghdr *add_message(struct batch *batch, uint16_t type, uint16_t flags)
{
	bool is_bracket = type == NFNL_MSG_BATCH_BEGIN || type == NFNL_MSG_BATCH_END;
	batch->last = mnl_nlmsg_put_header(batch->last ? mnl_nlmsg_get_payload_tail(batch->last) : batch->data);
	batch->last->nlmsg_type = is_bracket ? type : NFNL_SUBSYS_NFTABLES << 8 | type;
	batch->last->nlmsg_flags = NLM_F_REQUEST | flags;
	struct nfgenmsg *head = mnl_nlmsg_put_extra_header(batch->last, sizeof(*head));
	*head = (struct nfgenmsg){ .nfgen_family = NFPROTO_IPV4, .res_id = htons(NFNL_SUBSYS_NFTABLES) };
	return batch->last;
}

/* One step of a rule: its numeric attributes, which a type of 0 ends, and perhaps a value. */
struct expression {
	const char *name;
	struct {
		uint16_t type;
		uint32_t number;
	} numbers[7];
	uint16_t value_type;
	struct bytes value;
};

static void add_expression(struct nlmsghdr *rule, struct expression expression)
{
	struct nlattr *item = mnl_attr_nest_start(rule, NFTA_LIST_ELEM);
	mnl_attr_put_strz(rule, NFTA_EXPR_NAME, expression.name);
	struct nlattr *data = mnl_attr_nest_start(rule, NFTA_EXPR_DATA);
	for (size_t i = 0; expression.numbers[i].type != 0; i++)
		mnl_attr_put_u32(rule, expression.numbers[i].type, htonl(expression.numbers[i].number));
	if (expression.value_type != 0) {
		struct nlattr *value = mnl_attr_nest_start(rule, expression.value_type);
		mnl_attr_put(rule, NFTA_DATA_VALUE, expression.value.size, expression.value.data);
		mnl_attr_nest_end(rule, value);
	}
	mnl_attr_nest_end(rule, data);
	mnl_attr_nest_end(rule, item);
}

static void add_match(struct nlmsghdr *rule, uint32_t header, uint32_t offset, void *value, uint32_t size)
{
	add_expression(rule, (struct expression){ .name = "payload",
						  .numbers = { { NFTA_PAYLOAD_DREG, NFT_REG_1 },
							       { NFTA_PAYLOAD_BASE, header },
							       { NFTA_PAYLOAD_OFFSET, offset },
							       { NFTA_PAYLOAD_LEN, size } } });
	add_expression(rule,
		       (struct expression){ .name = "cmp",
					    .numbers = { { NFTA_CMP_SREG, NFT_REG_1 }, { NFTA_CMP_OP, NFT_CMP_EQ } },
					    .value_type = NFTA_CMP_DATA,
					    .value = { value, size } });
}

static const char *chain_name(bool for_replies)
{
	return for_replies ? "replies" : "queries";
}

static void add_rule(struct batch *batch, bool for_replies, uint8_t protocol, int socket)
{
	struct sockaddr_in own = { 0 };
	getsockname(socket, (struct sockaddr *)&own, &(socklen_t){ sizeof(own) });
	uint16_t usual = htons(DNS_PORT), *from = for_replies ? &own.sin_port : &usual,
		 *to = for_replies ? &usual : &own.sin_port;
	uint32_t address_at = for_replies ? offsetof(struct iphdr, saddr) : offsetof(struct iphdr, daddr);
	uint32_t port_at = for_replies ? offsetof(struct udphdr, source) : offsetof(struct udphdr, dest);
	uint32_t sum_at = protocol == IPPROTO_UDP ? offsetof(struct udphdr, check) : offsetof(struct tcphdr, check);

	struct nlmsghdr *rule = add_message(batch, NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND);
	mnl_attr_put_strz(rule, NFTA_RULE_TABLE, TABLE);
	mnl_attr_put_strz(rule, NFTA_RULE_CHAIN, chain_name(for_replies));
	struct nlattr *list = mnl_attr_nest_start(rule, NFTA_RULE_EXPRESSIONS);
	add_match(rule, NFT_PAYLOAD_NETWORK_HEADER, address_at, &own.sin_addr, sizeof(own.sin_addr));
	add_match(rule, NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct iphdr, protocol), &protocol, sizeof(protocol));
	add_match(rule, NFT_PAYLOAD_TRANSPORT_HEADER, port_at, from, sizeof(*from));
	add_expression(rule, (struct expression){ .name = "immediate",
						  .numbers = { { NFTA_IMMEDIATE_DREG, NFT_REG_1 } },
						  .value_type = NFTA_IMMEDIATE_DATA,
						  .value = { (uint8_t *)to, sizeof(*to) } });
	add_expression(rule, (struct expression){ .name = "payload",
						  .numbers = { { NFTA_PAYLOAD_SREG, NFT_REG_1 },
							       { NFTA_PAYLOAD_BASE, NFT_PAYLOAD_TRANSPORT_HEADER },
							       { NFTA_PAYLOAD_OFFSET, port_at },
							       { NFTA_PAYLOAD_LEN, sizeof(*to) },
							       { NFTA_PAYLOAD_CSUM_TYPE, NFT_PAYLOAD_CSUM_INET },
							       { NFTA_PAYLOAD_CSUM_OFFSET, sum_at } } });
	mnl_attr_nest_end(rule, list);
}

/* Adds the chain unless it is there, and empties it. */
static void add_chain(struct batch *batch, bool for_replies)
{
	struct nlmsghdr *chain = add_message(batch, NFT_MSG_NEWCHAIN, NLM_F_CREATE);
	mnl_attr_put_strz(chain, NFTA_CHAIN_TABLE, TABLE);
	mnl_attr_put_strz(chain, NFTA_CHAIN_NAME, chain_name(for_replies));
	mnl_attr_put_strz(chain, NFTA_CHAIN_TYPE, "filter");
	struct nlattr *hook = mnl_attr_nest_start(chain, NFTA_CHAIN_HOOK);
	mnl_attr_put_u32(chain, NFTA_HOOK_HOOKNUM, htonl(for_replies ? NF_INET_LOCAL_IN : NF_INET_LOCAL_OUT));
	mnl_attr_put_u32(chain, NFTA_HOOK_PRIORITY, htonl((uint32_t)(for_replies ? REPLY_PRIORITY : QUERY_PRIORITY)));
	mnl_attr_nest_end(chain, hook);
	struct nlmsghdr *flush = add_message(batch, NFT_MSG_DELRULE, 0);
	mnl_attr_put_strz(flush, NFTA_RULE_TABLE, TABLE);
	mnl_attr_put_strz(flush, NFTA_RULE_CHAIN, chain_name(for_replies));
}

int loopback_redirect(int namespace, int udp, int tcp, struct error *err)
{
	struct batch batch = { 0 };
	add_message(&batch, NFNL_MSG_BATCH_BEGIN, 0);
	mnl_attr_put_strz(add_message(&batch, NFT_MSG_NEWTABLE, NLM_F_CREATE), NFTA_TABLE_NAME, TABLE);
	for (int for_replies = 0; for_replies <= 1; for_replies++) {
		add_chain(&batch, for_replies);
		add_rule(&batch, for_replies, IPPROTO_UDP, udp);
		add_rule(&batch, for_replies, IPPROTO_TCP, tcp);
	}
	size_t size =
		(size_t)((char *)mnl_nlmsg_get_payload_tail(add_message(&batch, NFNL_MSG_BATCH_END, 0)) - batch.data);

	INSIDE(namespace);
	AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_NETFILTER);
	/* The kernel applies the batch within the send, and replies only if it refuses something. */
	bool is_sent = fd >= 0 && send(fd, batch.data, size, 0) >= 0;
	ssize_t refusal = is_sent ? recv(fd, batch.data, sizeof(batch.data), 0) : 0;
	if (!is_sent || (refusal > 0 && mnl_cb_run(batch.data, (size_t)refusal, 0, 0, NULL, NULL) < 0))
		return error_errno(err, "cannot add the nftables rules for 127.0.0.11");
	return 0;
}
