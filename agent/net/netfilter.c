#include "agent/net/netfilter.h"

#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>

#include "agent/base/programs.h"
#include "agent/net/namespace.h"

enum { REQUEST_SIZE = 512, REPLY_SIZE = 32768 };

int nft_run(int namespace, const char *script, struct error *err)
{
	INSIDE(namespace);
	int r = program_run((const char *[]){ "nft", "-f", "/proc/self/fd/0", NULL },
			    (struct bytes){ (uint8_t *)script, strlen(script) }, NULL, err);
	return r == -EIO ? error_prefix(err, r, "nft refused our rules") : r;
}

static struct nlmsghdr *begin(void *storage, uint16_t type, uint16_t flags)
{
	struct nlmsghdr *message = mnl_nlmsg_put_header(storage);
	message->nlmsg_type = type;
	message->nlmsg_flags = NLM_F_REQUEST | flags;
	struct nfgenmsg *head = mnl_nlmsg_put_extra_header(message, sizeof(*head));
	head->nfgen_family = NFPROTO_IPV4;
	return message;
}

static struct mnl_socket *open_socket(int namespace)
{
	INSIDE(namespace);
	return mnl_socket_open2(NETLINK_NETFILTER, SOCK_CLOEXEC);
}

static void close_socket(struct mnl_socket **socket)
{
	if (*socket)
		mnl_socket_close(*socket);
}

static bool ask(struct mnl_socket *socket, const struct nlmsghdr *message, mnl_cb_t each, void *data)
{
	int r = !socket || mnl_socket_sendto(socket, message, message->nlmsg_len) < 0 ? MNL_CB_ERROR : MNL_CB_OK;
	while (r == MNL_CB_OK) {
		_Alignas(struct nlmsghdr) char reply[REPLY_SIZE];
		ssize_t size = mnl_socket_recvfrom(socket, reply, sizeof(reply));
		r = size < 0 ? MNL_CB_ERROR : mnl_cb_run(reply, (size_t)size, 0, 0, each, data);
	}
	return r == MNL_CB_STOP;
}

bool nft_has_table(int namespace, const char *name)
{
	AUTO(close_socket) struct mnl_socket *socket = open_socket(namespace);
	_Alignas(struct nlmsghdr) char storage[REQUEST_SIZE] = { 0 };
	struct nlmsghdr *message = begin(storage, NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_GETTABLE, NLM_F_ACK);
	mnl_attr_put_strz(message, NFTA_TABLE_NAME, name);
	return ask(socket, message, NULL, NULL);
}

static const struct nlattr *attribute_among(const void *first, const void *end, uint16_t type)
{
	for (const struct nlattr *at = first; mnl_attr_ok(at, (int)((const char *)end - (const char *)at));
	     at = mnl_attr_next(at))
		if (mnl_attr_get_type(at) == type)
			return at;
	return NULL;
}

/* Finds a nested attribute. Returns NULL if there is none, or if `nest` is NULL. */
static const struct nlattr *attribute_in(const struct nlattr *nest, uint16_t type)
{
	return nest ? attribute_among(mnl_attr_get_payload(nest), mnl_attr_next(nest), type) : NULL;
}

struct purge {
	const id_array *addresses;
	struct mnl_socket *deleter; /* the other socket is busy with the dump */
};

static int forget_if_stale(const struct nlmsghdr *flow, void *data)
{
	const struct purge *purge = data;
	const struct nlattr *reply = attribute_among(mnl_nlmsg_get_payload_offset(flow, sizeof(struct nfgenmsg)),
						     mnl_nlmsg_get_payload_tail(flow), CTA_TUPLE_REPLY);
	const struct nlattr *source = attribute_in(attribute_in(reply, CTA_TUPLE_IP), CTA_IP_V4_SRC);
	const struct nlattr *protocol = attribute_in(attribute_in(reply, CTA_TUPLE_PROTO), CTA_PROTO_NUM);
	if (!source || !protocol || mnl_attr_get_u8(protocol) != IPPROTO_UDP ||
	    !id_array_has(purge->addresses, ntohl(mnl_attr_get_u32(source))))
		return MNL_CB_OK;
	_Alignas(struct nlmsghdr) char storage[REQUEST_SIZE] = { 0 };
	struct nlmsghdr *message = begin(storage, NFNL_SUBSYS_CTNETLINK << 8 | IPCTNL_MSG_CT_DELETE, NLM_F_ACK);
	if (mnl_attr_put_check(message, sizeof(storage), CTA_TUPLE_REPLY | NLA_F_NESTED,
			       mnl_attr_get_payload_len(reply), mnl_attr_get_payload(reply)))
		ask(purge->deleter, message, NULL, NULL);
	return MNL_CB_OK;
}

void conntrack_forget_udp(int namespace, const id_array *answering_addresses)
{
	AUTO(close_socket) struct mnl_socket *lister = open_socket(namespace);
	AUTO(close_socket) struct mnl_socket *deleter = open_socket(namespace);
	_Alignas(struct nlmsghdr) char storage[REQUEST_SIZE] = { 0 };
	ask(lister, begin(storage, NFNL_SUBSYS_CTNETLINK << 8 | IPCTNL_MSG_CT_GET, NLM_F_DUMP), forget_if_stale,
	    &(struct purge){ answering_addresses, deleter });
}
