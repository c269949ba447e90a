#include "agent/net/dns.h"

#include <unistd.h>

#include "agent/net/layout.h"
#include "agent/net/names.h"
#include "agent/net/namespace.h"

enum { DNS_PORT = 53, HEADER_SIZE = 12, LENGTH_SIZE = 2, LARGEST_MESSAGE = 65535, BACKLOG = 128 };
enum { UPSTREAM_TIMEOUT_MS = 2000, CLIENT_TIMEOUT_MS = 10000, HOST_RESOLVERS_LIFE_MS = 5000 };
/* Exchanges are limited because each takes a descriptor or two, and one task must not use up the others' share. */
enum { MOST_EXCHANGES = 1024, MOST_EXCHANGES_PER_TASK = 128, QUERIES_PER_POLL = 64 };

struct watched {
	uv_poll_t poll;
	int fd;
};

/* A query that is being forwarded, or a TCP connection with its queries, one at a time. */
struct exchange {
	uv_timer_t timer;
	struct dns *dns;
	struct sockaddr_in asker;
	struct watched *client; /* NULL over UDP */
	struct watched *upstream;
	size_t next_server;
	struct buffer unread, query, failure, response;
	struct exchange *prev, *next;
};

struct dns {
	uv_loop_t *loop;
	const struct net_state *state;
	const struct name_index *names;
	const struct resolvers *given;
	struct resolvers hosts;
	uint64_t hosts_expire_ms;
	struct watched *udp, *tcp;
	struct exchange *exchanges;
	size_t rotation;
};

static struct watched *watch(uv_loop_t *loop, int fd, int events, uv_poll_cb ready, void *data)
{
	struct watched *watched = NEW(struct watched);
	uv_poll_init(loop, &watched->poll, fd);
	watched->fd = fd;
	watched->poll.data = data;
	uv_poll_start(&watched->poll, events, ready);
	return watched;
}

static void free_handle(uv_handle_t *handle)
{
	free(handle);
}

static void unwatch(struct watched **watched)
{
	if (!*watched)
		return;
	int fd = (*watched)->fd;
	uv_close((uv_handle_t *)TAKE(*watched), free_handle);
	close(fd);
}

/* Returns NULL if there are too many exchanges, in all or for this task. */
static struct exchange *exchange_new(struct dns *dns, struct sockaddr_in asker)
{
	size_t all = 0, askers = 0;
	for (const struct exchange *each = dns->exchanges; each; each = each->next, all++)
		askers += each->asker.sin_addr.s_addr == asker.sin_addr.s_addr;
	if (all >= MOST_EXCHANGES || askers >= MOST_EXCHANGES_PER_TASK)
		return NULL;
	struct exchange *exchange = NEW(struct exchange);
	*exchange = (struct exchange){ .dns = dns, .asker = asker };
	uv_timer_init(dns->loop, &exchange->timer);
	DL_APPEND(dns->exchanges, exchange);
	return exchange;
}

static void exchange_end(struct exchange *exchange)
{
	DL_DELETE(exchange->dns->exchanges, exchange);
	unwatch(&exchange->client);
	unwatch(&exchange->upstream);
	buffer_clear(&exchange->unread);
	buffer_clear(&exchange->query);
	buffer_clear(&exchange->failure);
	buffer_clear(&exchange->response);
	uv_close((uv_handle_t *)&exchange->timer, free_handle);
}

static const struct member *member_of(const struct dns *dns, const struct sockaddr_in *asker)
{
	return net_state_member_at(dns->state, ntohl(asker->sin_addr.s_addr));
}

/*
 * Sends a whole message, or fails. One always fits in the socket's buffer, so a short write means that the peer is not
 * reading.
 */
static bool send_message(int fd, bool is_stream, struct bytes message)
{
	AUTO_BUFFER struct buffer out = { 0 };
	if (is_stream)
		buffer_add(&out, &(uint16_t){ htons((uint16_t)message.size) }, LENGTH_SIZE);
	buffer_add(&out, message.data, message.size);
	return send(fd, out.data, out.size, MSG_NOSIGNAL) == (ssize_t)out.size;
}

/* Appends what can be read now. Returns false at the end of the stream, or on an error. */
static bool receive(int fd, struct buffer *into)
{
	uint8_t data[LARGEST_MESSAGE];
	ssize_t size = recv(fd, data, sizeof(data), 0);
	if (size > 0)
		buffer_add(into, data, (size_t)size);
	return size > 0 || (size < 0 && errno == EAGAIN);
}

static bool first_message(const struct buffer *stream, struct bytes *ret)
{
	if (stream->size < LENGTH_SIZE)
		return false;
	*ret = (struct bytes){ stream->data + LENGTH_SIZE, (size_t)(stream->data[0] << 8 | stream->data[1]) };
	return stream->size >= LENGTH_SIZE + ret->size;
}

static void reply_by_udp(const struct dns *dns, const struct sockaddr_in *asker, struct bytes reply)
{
	sendto(dns->udp->fd, reply.data, reply.size, 0, (const struct sockaddr *)asker, sizeof(*asker));
}

static void on_client(uv_poll_t *poll, int status, int events);
static void ask_next_server(struct exchange *exchange);

static void on_client_idle(uv_timer_t *timer)
{
	exchange_end((struct exchange *)timer);
}

static void serve_connection(uv_timer_t *timer)
{
	struct exchange *exchange = (struct exchange *)timer;
	struct dns *dns = exchange->dns;
	for (struct bytes query; first_message(&exchange->unread, &query);) {
		const struct member *asker = member_of(dns, &exchange->asker);
		buffer_clear(&exchange->failure);
		enum query_outcome outcome =
			asker ? names_answer(dns->names, asker, query, true, dns->rotation++, &exchange->failure)
			      : QUERY_DROPPED;
		buffer_clear(&exchange->query);
		buffer_add(&exchange->query, query.data, query.size);
		buffer_drop_front(&exchange->unread, LENGTH_SIZE + query.size);
		if (outcome == QUERY_FORWARDED) {
			uv_poll_stop(&exchange->client->poll);
			exchange->next_server = 0;
			ask_next_server(exchange);
			return;
		}
		if (outcome == QUERY_DROPPED ||
		    !send_message(exchange->client->fd, true, buffer_view(&exchange->failure))) {
			exchange_end(exchange);
			return;
		}
	}
	uv_poll_start(&exchange->client->poll, UV_READABLE, on_client);
	uv_timer_start(timer, on_client_idle, CLIENT_TIMEOUT_MS, 0);
}

static void on_client(uv_poll_t *poll, int status, int events)
{
	struct exchange *exchange = poll->data;
	if (status == 0 && receive(exchange->client->fd, &exchange->unread))
		serve_connection(&exchange->timer);
	else
		exchange_end(exchange);
}

static void conclude(struct exchange *exchange, struct bytes reply)
{
	unwatch(&exchange->upstream);
	if (!exchange->client)
		reply_by_udp(exchange->dns, &exchange->asker, reply);
	if (exchange->client && send_message(exchange->client->fd, true, reply))
		uv_timer_start(&exchange->timer, serve_connection, 0, 0);
	else
		exchange_end(exchange);
}

static void on_upstream(uv_poll_t *poll, int status, int events)
{
	struct exchange *exchange = poll->data;
	int fd = exchange->upstream->fd;
	bool is_stream = exchange->client != NULL;
	if (status < 0 || !(events & UV_WRITABLE ? send_message(fd, is_stream, buffer_view(&exchange->query))
						 : receive(fd, &exchange->response))) {
		ask_next_server(exchange);
		return;
	}
	uv_poll_start(poll, UV_READABLE, on_upstream);
	struct bytes reply = buffer_view(&exchange->response);
	if (is_stream && !first_message(&exchange->response, &reply))
		return;
	if (reply.size < HEADER_SIZE || memcmp(reply.data, exchange->query.data, sizeof(uint16_t)) != 0) {
		buffer_clear(&exchange->response);
	} else if (names_is_refusal(reply)) {
		/* Try the next server ourselves, since the task knows of no server but us. */
		buffer_clear(&exchange->failure);
		buffer_add(&exchange->failure, reply.data, reply.size);
		ask_next_server(exchange);
	} else {
		conclude(exchange, reply);
	}
}

static const struct resolvers *node_resolvers(struct dns *dns)
{
	if (dns->given->servers.count > 0)
		return dns->given;
	if (uv_now(dns->loop) >= dns->hosts_expire_ms) {
		resolvers_clear(&dns->hosts);
		resolvers_add_from_host(&dns->hosts);
		dns->hosts_expire_ms = uv_now(dns->loop) + HOST_RESOLVERS_LIFE_MS;
	}
	return &dns->hosts;
}

static void on_upstream_silent(uv_timer_t *timer)
{
	ask_next_server((struct exchange *)timer);
}

static void ask_next_server(struct exchange *exchange)
{
	unwatch(&exchange->upstream);
	buffer_clear(&exchange->response);
	const struct member *asker = member_of(exchange->dns, &exchange->asker);
	AUTO(resolvers_clear) struct resolvers own = { 0 };
	struct error ignored;
	if (asker)
		ARRAY_EACH(server, &asker->network.options.dns)
			resolvers_add(&own, *server, &ignored);
	const struct resolvers *resolvers = own.servers.count > 0 ? &own : node_resolvers(exchange->dns);
	while (asker && exchange->next_server < resolvers->servers.count) {
		const union socket_address *server = &resolvers->servers.items[exchange->next_server++];
		int type = exchange->client ? SOCK_STREAM : SOCK_DGRAM;
		AUTO_CLOSE int fd = socket(server->any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
		if (fd < 0 || (connect(fd, &server->any, sizeof(*server)) < 0 && errno != EINPROGRESS))
			continue;
		exchange->upstream = watch(exchange->dns->loop, TAKE_FD(fd), UV_WRITABLE, on_upstream, exchange);
		uv_timer_start(&exchange->timer, on_upstream_silent, UPSTREAM_TIMEOUT_MS, 0);
		return;
	}
	conclude(exchange, buffer_view(&exchange->failure));
}

static void serve_datagram(struct dns *dns, struct sockaddr_in from, struct bytes query)
{
	const struct member *asker = member_of(dns, &from);
	AUTO_BUFFER struct buffer reply = { 0 };
	enum query_outcome outcome =
		asker ? names_answer(dns->names, asker, query, false, dns->rotation++, &reply) : QUERY_DROPPED;
	struct exchange *exchange = outcome == QUERY_FORWARDED ? exchange_new(dns, from) : NULL;
	if (exchange) {
		buffer_add(&exchange->query, query.data, query.size);
		buffer_add(&exchange->failure, reply.data, reply.size);
		ask_next_server(exchange);
	} else if (outcome != QUERY_DROPPED) {
		reply_by_udp(dns, &from, buffer_view(&reply));
	}
}

static void on_datagrams(uv_poll_t *poll, int status, int events)
{
	struct dns *dns = poll->data;
	for (unsigned i = 0; i < QUERIES_PER_POLL; i++) {
		uint8_t query[4096];
		struct sockaddr_in from = { 0 };
		ssize_t size = recvfrom(dns->udp->fd, query, sizeof(query), 0, (struct sockaddr *)&from,
					&(socklen_t){ sizeof(from) });
		if (size < 0)
			return;
		serve_datagram(dns, from, (struct bytes){ query, (size_t)size });
	}
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
	struct dns *dns = poll->data;
	struct sockaddr_in from = { 0 };
	AUTO_CLOSE int fd = accept4(dns->tcp->fd, (struct sockaddr *)&from, &(socklen_t){ sizeof(from) },
				    SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct exchange *exchange = fd >= 0 && member_of(dns, &from) ? exchange_new(dns, from) : NULL;
	if (!exchange)
		return;
	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){ 2 * LARGEST_MESSAGE }, sizeof(int));
	exchange->client = watch(dns->loop, TAKE_FD(fd), UV_READABLE, on_client, exchange);
	serve_connection(&exchange->timer);
}

static int listen_in(int namespace, int type, struct error *err)
{
	INSIDE(namespace);
	struct sockaddr_in address = { AF_INET, htons(DNS_PORT), { htonl(GATEWAY_ADDRESS) } };
	AUTO_CLOSE int fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    (type == SOCK_STREAM && listen(fd, BACKLOG) < 0))
		return error_errno(err, "cannot listen for DNS queries");
	return TAKE_FD(fd);
}

int dns_open(uv_loop_t *loop, int namespace, const struct net_state *state, const struct name_index *names,
	     const struct resolvers *given, struct dns **ret, struct error *err)
{
	AUTO_CLOSE int udp = listen_in(namespace, SOCK_DGRAM, err);
	AUTO_CLOSE int tcp = udp < 0 ? udp : listen_in(namespace, SOCK_STREAM, err);
	if (tcp < 0)
		return tcp;
	struct dns *dns = *ret = NEW(struct dns);
	*dns = (struct dns){ .loop = loop, .state = state, .names = names, .given = given };
	dns->udp = watch(loop, TAKE_FD(udp), UV_READABLE, on_datagrams, dns);
	dns->tcp = watch(loop, TAKE_FD(tcp), UV_READABLE, on_connection, dns);
	return 0;
}

void dns_close(struct dns *dns)
{
	if (!dns)
		return;
	while (dns->exchanges)
		exchange_end(dns->exchanges);
	unwatch(&dns->udp);
	unwatch(&dns->tcp);
	resolvers_clear(&dns->hosts);
	free(dns);
}
