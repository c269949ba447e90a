#include "agent/net/dns/feed.h"

#include <sys/socket.h>

enum { LARGEST_FEED_MESSAGE = 1 << 17 };

static const struct field feed_message_fields[] = {
	FIELD(feed_message, 1, kind, KIND_U32),
	FIELD(feed_message, 2, id, KIND_U64),
	FIELD(feed_message, 3, role, KIND_U32),
	FIELD(feed_message, 4, endpoint, KIND_STRUCT, .optional = true, .schema = &endpoint_schema),
	FIELD(feed_message, 5, network, KIND_STRUCT, .optional = true, .schema = &task_network_schema),
	FIELD(feed_message, 6, routers, KIND_U64, .array = true),
	FIELD(feed_message, 7, address, KIND_BYTES),
};
const struct schema feed_message_schema = SCHEMA(feed_message, feed_message_fields);

union one_descriptor {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

int feed_send(int socket, struct bytes packed, int fd)
{
	union one_descriptor control = { .space = { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ packed.data, packed.size }, .msg_iovlen = 1 };
	if (fd >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.space + CMSG_LEN(0), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int feed_receive(int socket, struct feed_message *ret, int *ret_fd)
{
	uint8_t data[LARGEST_FEED_MESSAGE];
	union one_descriptor control = { .space = { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ data, sizeof(data) },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	*ret_fd = -1;
	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
	if (size <= 0)
		return size == 0 ? -EPIPE : -errno;
	if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(ret_fd, control.space + CMSG_LEN(0), sizeof(*ret_fd));
	if (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC))
		return -EMSGSIZE;
	struct error ignored;
	return schema_unpack(&feed_message_schema, (struct bytes){ data, (size_t)size }, ret, &ignored);
}
