#include "proto/wire/stream.h"

#include <netinet/tcp.h>
#include <openssl/err.h>
#include <unistd.h>

#include "proto/base/text.h"
#include "proto/wire/address.h"
#include "proto/wire/methods.h"
#include "proto/wire/tls_buffers.h"

enum { READ_SIZE = 65536, ENCRYPT_SIZE = 262144, FINISH_MS = 2000, UNACKNOWLEDGED_MS = 8000, KEEPALIVE_S = 30 };
/*
 * Handshakes get only the first milliseconds of each iteration of the loop. A step takes about one, and thousands come
 * at once when a manager dies.
 */
enum { HANDSHAKES_UNTIL_MS = 25 };

struct stream {
	union {
		uv_handle_t handle;
		uv_stream_t stream;
		uv_tcp_t tcp;
		uv_pipe_t pipe;
	} socket;
	bool has_socket;
	uv_timer_t timer;
	uv_idle_t handshaker; /* active while a step of the handshake waits for a later iteration */
	uv_getaddrinfo_t lookup;
	uv_connect_t connect;
	uv_shutdown_t shutdown;
	struct addrinfo *addresses, *next_address;
	unsigned pending_callbacks; /* they must all come before we are freed */

	const struct stream_events *events;
	void *owner;
	SSL *session;
	struct tls_buffers encrypted;
	struct tls_result handshake;
	struct buffer output;
	bool open, is_paused, finishing, closing, was_cut;
	int close_code;
	char *close_reason;
};

struct write {
	uv_write_t request;
	struct stream *stream;
	uint8_t data[];
};

static void release(struct stream *stream)
{
	if (--stream->pending_callbacks > 0)
		return;
	stream->events->on_close(stream->owner, stream->close_code, stream->close_reason);
	uv_freeaddrinfo(stream->addresses);
	SSL_free(stream->session);
	tls_buffers_clear(&stream->encrypted);
	buffer_clear(&stream->output);
	free(stream->close_reason);
	free(stream);
}

static void on_handle_closed(uv_handle_t *handle)
{
	release(handle->data);
}

static void set_close_reason(struct stream *stream, int code, const char *reason)
{
	if (!stream->close_reason) {
		stream->close_code = code;
		stream->close_reason = xstrdup(reason);
	}
}

void stream_close(struct stream *stream, int code, const char *reason)
{
	if (stream->closing)
		return;
	stream->closing = true;
	set_close_reason(stream, code, reason);
	uv_close((uv_handle_t *)&stream->timer, on_handle_closed);
	uv_close((uv_handle_t *)&stream->handshaker, on_handle_closed);
	if (stream->has_socket)
		uv_close(&stream->socket.handle, on_handle_closed);
}

static void close_for(struct stream *stream, int uv_error)
{
	stream->was_cut |= !stream_is_closing(stream);
	stream_close(stream, -EAGAIN, uv_error == UV_EOF ? "it closed the connection" : uv_strerror(uv_error));
}

bool stream_is_closing(const struct stream *stream)
{
	return stream->closing || stream->finishing;
}

bool stream_was_cut(const struct stream *stream)
{
	return stream->was_cut;
}

static void on_deadline(uv_timer_t *timer)
{
	stream_close(timer->data, -EAGAIN, "it did not answer in time");
}

void stream_set_deadline(struct stream *stream, uint64_t ms)
{
	if (stream_is_closing(stream))
		return;
	if (ms > 0)
		uv_timer_start(&stream->timer, on_deadline, ms, 0);
	else
		uv_timer_stop(&stream->timer);
}

struct stream *stream_new(uv_loop_t *loop, const struct stream_events *events, void *owner)
{
	struct stream *stream = NEW(struct stream);
	stream->events = events;
	stream->owner = owner;
	stream->pending_callbacks = 2;
	uv_timer_init(loop, &stream->timer);
	uv_idle_init(loop, &stream->handshaker);
	stream->timer.data = stream->handshaker.data = stream->lookup.data = stream->connect.data = stream;
	return stream;
}

static void add_socket(struct stream *stream, bool is_tcp)
{
	if (is_tcp)
		uv_tcp_init(stream->timer.loop, &stream->socket.tcp);
	else
		uv_pipe_init(stream->timer.loop, &stream->socket.pipe, false);
	stream->socket.handle.data = stream;
	stream->has_socket = true;
	stream->pending_callbacks++;
}

static void on_written(uv_write_t *request, int status)
{
	struct write *write = (struct write *)request;
	struct stream *stream = write->stream;
	if (status < 0)
		close_for(stream, status);
	else if (stream->events->on_drained && !stream_is_closing(stream) && stream_backlog(stream) == 0)
		stream->events->on_drained(stream->owner);
	free(write);
}

static void send_raw(struct stream *stream, const void *data, size_t size)
{
	if (size == 0 || stream->closing)
		return;
	uv_buf_t part = uv_buf_init((char *)data, (unsigned)size);
	int tried = uv_try_write(&stream->socket.stream, &part, 1);
	size_t sent = (size_t)MAX(tried, 0);
	if (sent == size)
		return;
	struct write *write = xrealloc(NULL, sizeof(*write) + size - sent);
	write->stream = stream;
	part = uv_buf_init(memcpy(write->data, (const char *)data + sent, size - sent), (unsigned)(size - sent));
	int r = uv_write(&write->request, &stream->socket.stream, &part, 1, on_written);
	if (r < 0)
		on_written(&write->request, r);
}

static void send_encrypted(struct stream *stream)
{
	send_raw(stream, stream->encrypted.to_send.data, stream->encrypted.to_send.size);
	buffer_clear(&stream->encrypted.to_send);
}

struct buffer *stream_output(struct stream *stream)
{
	return &stream->output;
}

void stream_flush(struct stream *stream)
{
	if (!stream->open)
		return;
	for (size_t at = 0; at < stream->output.size && !stream_is_closing(stream); at += ENCRYPT_SIZE) {
		size_t size = MIN(stream->output.size - at, ENCRYPT_SIZE);
		if (!stream->session)
			send_raw(stream, stream->output.data + at, size);
		else if (SSL_write(stream->session, stream->output.data + at, (int)size) > 0)
			send_encrypted(stream);
		else
			stream_close(stream, -EAGAIN, "TLS cannot write");
	}
	buffer_clear(&stream->output);
}

size_t stream_backlog(const struct stream *stream)
{
	return stream->output.size + (stream->has_socket ? uv_stream_get_write_queue_size(&stream->socket.stream) : 0);
}

void stream_finish(struct stream *stream, int code, const char *reason)
{
	stream_flush(stream);
	if (stream_is_closing(stream))
		return;
	set_close_reason(stream, code, reason);
	stream_set_deadline(stream, FINISH_MS);
	stream->finishing = true;
	if (!stream->has_socket || uv_shutdown(&stream->shutdown, &stream->socket.stream, NULL) < 0)
		stream_close(stream, code, reason);
}

static void become_open(struct stream *stream)
{
	stream->open = true;
	stream->events->on_open(stream->owner, &stream->handshake.peer);
	stream_flush(stream);
}

static void fail_tls(struct stream *stream)
{
	AUTO_FREE char *reason =
		xasprintf("TLS failed: %s", text_or(ERR_reason_error_string(ERR_peek_error()), "it hung up"));
	send_encrypted(stream); /* sends TLS's alert */
	if (stream->handshake.code < 0)
		stream_close(stream, stream->handshake.code, stream->handshake.reason);
	else
		stream_close(stream, -EAGAIN, reason);
}

static void run_tls(struct stream *stream)
{
	while (!stream_is_closing(stream)) {
		uint8_t plain[SSL3_RT_MAX_PLAIN_LENGTH];
		ERR_clear_error();
		int r = stream->open ? SSL_read(stream->session, plain, sizeof(plain))
				     : SSL_do_handshake(stream->session);
		if (r <= 0 && SSL_get_error(stream->session, r) != SSL_ERROR_WANT_READ) {
			fail_tls(stream);
			return;
		}
		send_encrypted(stream);
		if (r <= 0)
			return;
		if (stream->open)
			stream->events->on_data(stream->owner, (struct bytes){ plain, (size_t)r });
		else
			become_open(stream);
		/* Even a read that finds nothing allocates a buffer for a whole record. */
		if (stream->encrypted.received.size == 0 && !SSL_has_pending(stream->session))
			return;
	}
}

/*
 * Runs a step of the handshake if this iteration of the loop has time left. libuv runs the newest idle handle first, so
 * in a flood we serve the peers that have not given up yet.
 */
static void step_handshake(uv_idle_t *handshaker)
{
	if (uv_hrtime() / 1000000 >= uv_now(handshaker->loop) + HANDSHAKES_UNTIL_MS)
		return;
	uv_idle_stop(handshaker);
	run_tls(handshaker->data);
}

static void receive_encrypted(struct stream *stream, const char *data, size_t size)
{
	buffer_add(&stream->encrypted.received, data, size);
	/* A handshake with a full buffer runs at once, so that a waiting peer cannot make us keep more. */
	if (stream->open || stream->encrypted.received.size >= READ_SIZE) {
		uv_idle_stop(&stream->handshaker);
		run_tls(stream);
	} else {
		uv_idle_start(&stream->handshaker, step_handshake);
		step_handshake(&stream->handshaker);
	}
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *ret)
{
	/* libuv reads and calls back before it asks again, so all streams can share one. */
	static char shared[READ_SIZE];
	*ret = uv_buf_init(shared, sizeof(shared));
}

static void on_read(uv_stream_t *socket, ssize_t size, const uv_buf_t *data)
{
	struct stream *stream = socket->data;
	/* Run a postponed step first, since its input may hold the peer's reason for hanging up. */
	if (size < 0 && uv_is_active((uv_handle_t *)&stream->handshaker) && !SSL_is_server(stream->session))
		run_tls(stream);
	if (size < 0)
		close_for(stream, (int)size);
	if (size <= 0 || stream_is_closing(stream))
		return;
	if (stream->session) {
		receive_encrypted(stream, data->base, (size_t)size);
		return;
	}
	if (!stream->open)
		become_open(stream);
	stream->events->on_data(stream->owner, (struct bytes){ (uint8_t *)data->base, (size_t)size });
}

static void begin_reading(struct stream *stream)
{
	int r = uv_read_start(&stream->socket.stream, lend_buffer, on_read);
	if (r < 0)
		close_for(stream, r);
}

void stream_pause(struct stream *stream, bool pauses)
{
	if (stream->closing || pauses == stream->is_paused)
		return;
	stream->is_paused = pauses;
	if (pauses)
		uv_read_stop(&stream->socket.stream);
	else
		begin_reading(stream);
}

void stream_set_patience(struct stream *stream, unsigned ms)
{
	int fd = -1;
	uv_fileno(&stream->socket.handle, &fd);
	setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &ms, sizeof(ms));
}

static void begin_tls(struct stream *stream, const struct tls *tls, bool is_server)
{
	stream->session = tls_session(tls, is_server, &stream->handshake);
	tls_buffers_attach(&stream->encrypted, stream->session);
}

static void begin_tcp(struct stream *stream)
{
	uv_tcp_nodelay(&stream->socket.tcp, true);
	uv_tcp_keepalive(&stream->socket.tcp, true, KEEPALIVE_S);
	/* Give up on unacknowledged data early, or a healed partition would wait out TCP's backoff. */
	stream_set_patience(stream, UNACKNOWLEDGED_MS);
	begin_reading(stream);
}

static void dial_next(struct stream *stream);

static void on_failed_socket_closed(uv_handle_t *handle)
{
	struct stream *stream = handle->data;
	if (!stream->closing)
		dial_next(stream);
	release(stream);
}

static void on_connected(uv_connect_t *request, int status)
{
	struct stream *stream = request->data;
	if (stream->closing)
		return;
	if (status == 0) {
		begin_tcp(stream);
		run_tls(stream);
	} else if (stream->next_address) {
		stream->has_socket = false;
		uv_close(&stream->socket.handle, on_failed_socket_closed);
	} else {
		close_for(stream, status);
	}
}

static void dial_socket(struct stream *stream, const struct sockaddr *address)
{
	add_socket(stream, true);
	int r = uv_tcp_connect(&stream->connect, &stream->socket.tcp, address, on_connected);
	if (r < 0)
		on_connected(&stream->connect, r);
}

static void dial_next(struct stream *stream)
{
	const struct addrinfo *address = stream->next_address;
	stream->next_address = address->ai_next;
	dial_socket(stream, address->ai_addr);
}

static void on_looked_up(uv_getaddrinfo_t *request, int status, struct addrinfo *addresses)
{
	struct stream *stream = request->data;
	stream->addresses = stream->next_address = addresses;
	if (status < 0)
		close_for(stream, status);
	else if (!stream->closing)
		dial_next(stream);
	release(stream);
}

void stream_dial(struct stream *stream, const char *address, const struct tls *tls)
{
	struct address parsed;
	struct error err;
	if (address_parse(address, &parsed, &err) < 0) {
		stream_close(stream, -EINVAL, err.message);
		return;
	}
	begin_tls(stream, tls, false);
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST };
	if (getaddrinfo(parsed.host, parsed.port, &hints, &stream->addresses) == 0) {
		stream->next_address = stream->addresses;
		dial_next(stream);
		return;
	}
	hints.ai_flags = 0;
	int r = uv_getaddrinfo(stream->timer.loop, &stream->lookup, on_looked_up, parsed.host, parsed.port, &hints);
	if (r < 0)
		close_for(stream, r);
	else
		stream->pending_callbacks++;
}

static bool peer_is_our_user(struct stream *stream)
{
	int fd = -1;
	uv_fileno(&stream->socket.handle, &fd);
	return unix_peer_is_our_user(fd);
}

void stream_accept(struct stream *stream, uv_stream_t *listener, const struct tls *tls)
{
	bool is_tcp = listener->type == UV_TCP;
	add_socket(stream, is_tcp);
	int r = uv_accept(listener, &stream->socket.stream);
	if (r < 0) {
		close_for(stream, r);
	} else if (is_tcp) {
		begin_tls(stream, tls, true);
		begin_tcp(stream);
	} else if (peer_is_our_user(stream)) {
		stream->handshake.peer.role = ROLE_ADMIN;
		begin_reading(stream);
	} else {
		stream_close(stream, -EACCES, "it is another user's process");
	}
}

void stream_adopt_unix(struct stream *stream, int fd)
{
	add_socket(stream, false);
	int r = uv_pipe_open(&stream->socket.pipe, fd);
	if (r < 0) {
		close(fd);
		close_for(stream, r);
		return;
	}
	stream->open = true;
	begin_reading(stream);
}

bool stream_is_tcp(const struct stream *stream)
{
	return stream->socket.handle.type == UV_TCP;
}

char *stream_local_host(const struct stream *stream)
{
	struct sockaddr_storage address = { 0 };
	uv_tcp_getsockname(&stream->socket.tcp, (struct sockaddr *)&address, &(int){ sizeof(address) });
	return address_host_text((struct sockaddr *)&address);
}

struct call_source stream_source(const struct stream *stream)
{
	struct call_source source = { 0 };
	if (!stream_is_tcp(stream)) {
		int fd = -1;
		uv_fileno(&stream->socket.handle, &fd);
		source.user = unix_peer_user(fd);
		return source;
	}
	struct sockaddr_storage address = { 0 };
	uv_tcp_getpeername(&stream->socket.tcp, (struct sockaddr *)&address, &(int){ sizeof(address) });
	AUTO_FREE char *host = address_host_text((struct sockaddr *)&address);
	snprintf(source.host, sizeof(source.host), "%s", text_after(host, "::ffff:") ?: text_or(host, "unknown"));
	return source;
}

SSL *stream_session(const struct stream *stream)
{
	return stream->session;
}

EVP_PKEY *stream_peer_key(const struct stream *stream)
{
	return X509_get0_pubkey(SSL_get0_peer_certificate(stream->session));
}
