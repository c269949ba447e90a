#include "agent/net/netfilter_link.h"

#include <linux/netfilter.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>

#include "agent/net/namespace.h"

enum { REPLY_SIZE = 32768 };

struct nlmsghdr *netfilter_begin(void *storage, uint16_t type, uint16_t flags)
{
	struct nlmsghdr *message = mnl_nlmsg_put_header(storage);
	message->nlmsg_type = type;
	message->nlmsg_flags = NLM_F_REQUEST | flags;
	struct nfgenmsg *head = mnl_nlmsg_put_extra_header(message, sizeof(*head));
	head->nfgen_family = NFPROTO_IPV4;
	return message;
}

struct mnl_socket *netfilter_open(int namespace)
{
	INSIDE(namespace);
	return mnl_socket_open2(NETLINK_NETFILTER, SOCK_CLOEXEC);
}

void netfilter_close(struct mnl_socket **socket)
{
	if (*socket)
		mnl_socket_close(*socket);
}

bool netfilter_ask(struct mnl_socket *socket, const struct nlmsghdr *message, mnl_cb_t each, void *data)
{
	int r = !socket || mnl_socket_sendto(socket, message, message->nlmsg_len) < 0 ? MNL_CB_ERROR : MNL_CB_OK;
	while (r == MNL_CB_OK) {
		_Alignas(struct nlmsghdr) char reply[REPLY_SIZE];
		ssize_t size = mnl_socket_recvfrom(socket, reply, sizeof(reply));
		r = size < 0 ? MNL_CB_ERROR : mnl_cb_run(reply, (size_t)size, 0, 0, each, data);
	}
	return r == MNL_CB_STOP;
}

const struct nlattr *attribute_of(const struct nlmsghdr *message, uint16_t type)
{
	return netlink_attribute(message, sizeof(struct nfgenmsg), type);
}

void conntrack_delete(struct mnl_socket *socket, const struct nlattr *reply)
{
	_Alignas(struct nlmsghdr) char storage[NETFILTER_REQUEST_SIZE] = { 0 };
	struct nlmsghdr *message =
		netfilter_begin(storage, NFNL_SUBSYS_CTNETLINK << 8 | IPCTNL_MSG_CT_DELETE, NLM_F_ACK);
	if (mnl_attr_put_check(message, sizeof(storage), CTA_TUPLE_REPLY | NLA_F_NESTED,
			       mnl_attr_get_payload_len(reply), mnl_attr_get_payload(reply)))
		netfilter_ask(socket, message, NULL, NULL);
}
