#include "agent/observe/log_receiver.h"

#include <netdb.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/base/step.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"

/* A fault ends only after PROVEN_MS without another, since UDP reports a failure only after the send. */
enum { CONNECT_S = 5, LEAST_PAUSE_MS = 250, MOST_PAUSE_MS = 10000, STALLED_MS = 5000, PROVEN_MS = 1000 };

struct log_socket {
	uv_poll_t poll;
	int fd;
	bool is_stream;
};

struct log_receiver *log_receiver_new(uv_loop_t *loop, const char *address)
{
	struct log_receiver *receiver = NEW(struct log_receiver);
	*receiver = (struct log_receiver){ loop, xstrdup(address) };
	struct error ignored;
	int r = log_address_parse(receiver->text, &receiver->address, &ignored);
	assert(r == 0);
	return receiver;
}

static int connect_to(const struct sockaddr *address, socklen_t size, int type)
{
	AUTO_CLOSE int fd = socket(address->sa_family, type | SOCK_CLOEXEC, 0);
	struct timeval patience = { CONNECT_S };
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    connect(fd, address, size) < 0)
		return errno == EINPROGRESS || errno == EAGAIN ? -ETIMEDOUT : -errno;
	return TAKE_FD(fd);
}

/* A syslog daemon's socket may be of either type. */
static int connect_to_path(const struct log_address *address)
{
	struct sockaddr_un path = { AF_UNIX };
	snprintf(path.sun_path, sizeof(path.sun_path), "%s", address->path);
	int fd = connect_to((struct sockaddr *)&path, sizeof(path), SOCK_DGRAM);
	return fd == -EPROTOTYPE && address->transport == LOG_OVER_UNIX
		       ? connect_to((struct sockaddr *)&path, sizeof(path), SOCK_STREAM)
		       : fd;
}

/* Runs in a thread of its own. */
static int dial(void *data, struct error *err)
{
	struct log_receiver *receiver = data;
	const struct log_address *address = &receiver->address;
	int fd = -EHOSTUNREACH;
	if (address->path) {
		fd = connect_to_path(address);
	} else {
		struct addrinfo *found;
		struct addrinfo hints = { .ai_socktype =
						  address->transport == LOG_OVER_TCP ? SOCK_STREAM : SOCK_DGRAM };
		int r = getaddrinfo(address->remote.host, address->remote.port, &hints, &found);
		if (r != 0)
			return error_set(err, -ENOENT, "%s", gai_strerror(r));
		for (const struct addrinfo *each = found; each && fd < 0; each = each->ai_next)
			fd = connect_to(each->ai_addr, each->ai_addrlen, each->ai_socktype);
		freeaddrinfo(found);
	}
	receiver->dialled_fd = fd;
	return fd < 0 ? error_set(err, fd, "%s", strerror(-fd)) : 0;
}

static void on_closed(uv_handle_t *handle)
{
	close(((struct log_socket *)handle)->fd);
	free(handle);
}

static void hang_up(struct log_receiver *receiver)
{
	if (receiver->socket)
		uv_close((uv_handle_t *)TAKE(receiver->socket), on_closed);
	buffer_clear(&receiver->unsent);
	receiver->is_blocked = false;
	receiver->blocked_ms = receiver->working_ms = 0;
	receiver->retry_ms = clock_monotonic_ms() + MAX(receiver->pause_ms, LEAST_PAUSE_MS);
}

static void fail(struct log_receiver *receiver, const char *why)
{
	text_replace(&receiver->fault, why);
	receiver->pause_ms = MIN(MAX(2 * receiver->pause_ms, LEAST_PAUSE_MS), MOST_PAUSE_MS);
	hang_up(receiver);
}

static void on_socket(uv_poll_t *poll, int status, int events);

static void set_blocked(struct log_receiver *receiver, bool is_blocked)
{
	receiver->is_blocked = is_blocked;
	if (is_blocked && receiver->blocked_ms == 0)
		receiver->blocked_ms = clock_monotonic_ms();
	uv_poll_start(&receiver->socket->poll, UV_DISCONNECT | (is_blocked ? UV_WRITABLE : 0), on_socket);
}

/* Returns how many bytes the socket took. If that is not all, the receiver is now blocked or has hung up. */
static size_t transmit(struct log_receiver *receiver, struct iovec *parts, size_t count)
{
	ssize_t sent = sendmsg(receiver->socket->fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = count },
			       MSG_DONTWAIT | MSG_NOSIGNAL);
	if (sent < 0 && errno != EAGAIN) {
		fail(receiver, strerror(errno));
		return 0;
	}
	if (sent > 0) {
		receiver->blocked_ms = 0;
		if (receiver->fault && receiver->working_ms == 0)
			receiver->working_ms = clock_monotonic_ms();
	}
	if (sent < (ssize_t)(parts[0].iov_len + (count > 1 ? parts[1].iov_len : 0)))
		set_blocked(receiver, true);
	return (size_t)MAX(sent, 0);
}

static void on_socket(uv_poll_t *poll, int status, int events)
{
	struct log_receiver *receiver = poll->data;
	int error = 0;
	getsockopt(receiver->socket->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
	if (error != 0) {
		fail(receiver, strerror(error));
	} else if (status < 0 || (events & UV_DISCONNECT)) {
		hang_up(receiver); /* this is no fault, since servers close connections that are idle */
	} else {
		set_blocked(receiver, false);
		struct iovec rest = { receiver->unsent.data, receiver->unsent.size };
		size_t sent = rest.iov_len > 0 ? transmit(receiver, &rest, 1) : 0;
		if (sent > 0)
			buffer_drop_front(&receiver->unsent, sent);
	}
}

static void finish_dialling(struct log_receiver *receiver)
{
	struct error err;
	if (background_finish(&receiver->dialling, &err) < 0) {
		fail(receiver, err.message);
		return;
	}
	AUTO_FREE struct log_socket *socket = NEW(struct log_socket);
	int type = 0, r = uv_poll_init(receiver->loop, &socket->poll, receiver->dialled_fd);
	if (r < 0) {
		close(receiver->dialled_fd);
		fail(receiver, uv_strerror(r));
		return;
	}
	getsockopt(receiver->dialled_fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) });
	socket->fd = receiver->dialled_fd;
	socket->is_stream = type == SOCK_STREAM;
	socket->poll.data = receiver;
	receiver->socket = TAKE(socket);
	set_blocked(receiver, false);
}

uint64_t log_receiver_step(struct log_receiver *receiver)
{
	if (receiver->dialling && background_has_returned(receiver->dialling))
		finish_dialling(receiver);
	uint64_t now_ms = clock_monotonic_ms();
	if (receiver->blocked_ms != 0 && receiver->is_blocked) {
		if (now_ms < receiver->blocked_ms + STALLED_MS)
			return receiver->blocked_ms + STALLED_MS - now_ms;
		text_replace(&receiver->fault, "it has stopped reading");
		receiver->working_ms = 0;
	}
	if (receiver->working_ms != 0) {
		if (now_ms < receiver->working_ms + PROVEN_MS)
			return receiver->working_ms + PROVEN_MS - now_ms;
		free(TAKE(receiver->fault));
		receiver->working_ms = receiver->pause_ms = 0;
	}
	return now_ms < receiver->retry_ms ? receiver->retry_ms - now_ms : STEP_NEVER;
}

bool log_receiver_is_ready(struct log_receiver *receiver)
{
	if (!receiver->socket && !receiver->dialling && clock_monotonic_ms() >= receiver->retry_ms)
		receiver->dialling = background_start(receiver->loop, dial, receiver);
	return receiver->socket && !receiver->is_blocked;
}

bool log_receiver_send(struct log_receiver *receiver, struct bytes message)
{
	if (!log_receiver_is_ready(receiver))
		return false;
	bool is_stream = receiver->socket->is_stream;
	size_t sent =
		transmit(receiver, (struct iovec[]){ { message.data, message.size }, { "\n", 1 } }, 1 + is_stream);
	if (is_stream && sent > 0 && sent <= message.size) {
		buffer_add(&receiver->unsent, message.data + sent, message.size - sent);
		buffer_add_text(&receiver->unsent, "\n");
	}
	return sent > 0;
}

bool log_receiver_free(struct log_receiver *receiver)
{
	if (receiver->dialling)
		return false;
	hang_up(receiver);
	free(receiver->fault);
	free(receiver->text);
	free(receiver);
	return true;
}
