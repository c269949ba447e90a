#include "agent/net/dns/forwarder.h"

#include <unistd.h>

#include "agent/net/dns/answers.h"
#include "agent/net/dns/streams.h"
#include "agent/net/layout.h"

/* After each pause the next server is asked as well. Those asked before are asked again, and may still answer. */
enum { PAUSE_MS = 2000, PAUSES_AFTER_LAST_SERVER = 2, HOST_RESOLVERS_LIFE_MS = 1000 };
/* That is enough for 1,000 names at once, since resolvers ask for A and AAAA together. */
enum { MOST_LOOKUPS_PER_TASK = 2048 };

/* A query's exchange with one server. */
struct attempt {
	uv_poll_t poll;
	int fd;
	bool is_inside;
	struct lookup *lookup;
	struct buffer unsent, unread;
	struct attempt *prev, *next;
};

struct lookup {
	uv_timer_t timer;
	struct share *share;
	struct lookup_request request;
	size_t next_server;
	unsigned pauses; /* since the last server was first asked */
	struct attempt *attempts;
	struct lookup *prev, *next, *prev_waiting, *next_waiting;
};

static uint32_t ipv4_of(const union socket_address *server)
{
	return server->any.sa_family == AF_INET ? ntohl(server->v4.sin_addr.s_addr) : 0;
}

static bool is_inside(const struct task_network *network, const union socket_address *server)
{
	uint32_t address = ipv4_of(server);
	return ipv4_is_loopback(address) || attachments_cover(network, address);
}

/* Our own addresses are left out, since a query sent there would come straight back. */
static void read_own_servers(const struct task_network *network, struct resolvers *ret)
{
	ARRAY_EACH(text, &network->options.dns) {
		uint32_t address = 0;
		struct error ignored;
		if (!ipv4_parse(*text, &address) || (address != LOOPBACK_DNS_ADDRESS && address != GATEWAY_ADDRESS))
			resolvers_add(ret, *text, &ignored);
	}
}

bool network_has_inside_server(const struct task_network *network)
{
	AUTO(resolvers_clear) struct resolvers own = { 0 };
	read_own_servers(network, &own);
	ARRAY_EACH(server, &own.servers)
		if (is_inside(network, server))
			return true;
	return false;
}

static const struct resolvers *resolvers_of(struct share *share)
{
	struct forwarder *forwarder = share->forwarder;
	if (share->own.servers.count > 0)
		return &share->own;
	if (forwarder->given.servers.count > 0)
		return &forwarder->given;
	if (uv_now(forwarder->loop) >= forwarder->hosts_expire_ms) {
		resolvers_clear(&forwarder->hosts);
		resolvers_add_from_host(&forwarder->hosts);
		forwarder->hosts_expire_ms = uv_now(forwarder->loop) + HOST_RESOLVERS_LIFE_MS;
	}
	return &forwarder->hosts;
}

static void stop_waiting(struct lookup *lookup)
{
	if (lookup->prev_waiting)
		DL_DELETE2(lookup->share->waiting, lookup, prev_waiting, next_waiting);
	lookup->prev_waiting = NULL;
}

static void on_turn(uv_timer_t *timer);

void share_add_inside_socket(struct share *share, int fd, bool is_stream)
{
	ARRAY_PUSH(&share->inside[is_stream], fd);
	for (struct lookup *lookup = share->waiting; lookup; lookup = lookup->next_waiting) {
		if (lookup->request.over_tcp == is_stream) {
			stop_waiting(lookup);
			uv_timer_start(&lookup->timer, on_turn, 0, 0);
			return;
		}
	}
}

/* We cannot make a socket in a task's namespace, so one from there is disconnected and used again. */
static void release_socket(struct lookup *lookup, int fd, bool is_inside_socket)
{
	if (!is_inside_socket) {
		lookup->share->forwarder->sockets--;
		close(fd);
		return;
	}
	if (connect(fd, &(struct sockaddr){ AF_UNSPEC }, sizeof(struct sockaddr)) == 0)
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &(int){ 0 }, &(socklen_t){ sizeof(int) });
	while (recv(fd, NULL, 0, MSG_TRUNC) > 0)
		continue;
	share_add_inside_socket(lookup->share, fd, lookup->request.over_tcp);
}

static void attempt_end(struct attempt *attempt)
{
	DL_DELETE(attempt->lookup->attempts, attempt);
	buffer_clear(&attempt->unsent);
	buffer_clear(&attempt->unread);
	uv_close((uv_handle_t *)&attempt->poll, free_handle);
	release_socket(attempt->lookup, attempt->fd, attempt->is_inside);
}

static void lookup_end(struct lookup *lookup)
{
	stop_waiting(lookup);
	while (lookup->attempts)
		attempt_end(lookup->attempts);
	DL_DELETE(lookup->share->lookups, lookup);
	lookup->share->count--;
	bytes_clear(&lookup->request.query);
	bytes_clear(&lookup->request.failure);
	uv_close((uv_handle_t *)&lookup->timer, free_handle);
}

/* The look-up ends before its owner hears of it, since the owner may then cancel all that it has. */
static void conclude(struct lookup *lookup, struct bytes reply)
{
	struct lookup_request request = lookup->request;
	AUTO(bytes_clear) struct bytes copy = bytes_copy(reply);
	lookup_end(lookup);
	request.query = request.failure = (struct bytes){ 0 };
	request.done(&request, copy);
}

static void attempt_fail(struct attempt *attempt)
{
	struct lookup *lookup = attempt->lookup;
	attempt_end(attempt);
	if (!lookup->attempts || lookup->next_server < resolvers_of(lookup->share)->servers.count)
		uv_timer_start(&lookup->timer, on_turn, 0, 0);
}

static void take_reply(struct attempt *attempt, struct bytes reply)
{
	struct lookup *lookup = attempt->lookup;
	if (!reply_is_refusal(reply)) {
		conclude(lookup, reply);
		return;
	}
	/* Try the next server ourselves, since the task knows of no server but us. */
	bytes_clear(&lookup->request.failure);
	lookup->request.failure = bytes_copy(reply);
	attempt_fail(attempt);
}

static void on_datagram(uv_poll_t *poll, int status, int events)
{
	struct attempt *attempt = (struct attempt *)poll;
	uint8_t data[LARGEST_DNS_MESSAGE];
	ssize_t size = recv(attempt->fd, data, sizeof(data), 0);
	struct bytes reply = { data, (size_t)MAX(size, 0) };
	if (status < 0 || (size < 0 && errno != EAGAIN))
		attempt_fail(attempt);
	else if (reply_matches(reply, attempt->lookup->request.query))
		take_reply(attempt, reply);
}

static void on_stream(uv_poll_t *poll, int status, int events)
{
	struct attempt *attempt = (struct attempt *)poll;
	bool is_open = status == 0 && (events & UV_WRITABLE ? dns_stream_send(attempt->fd, &attempt->unsent)
							    : dns_stream_receive(attempt->fd, &attempt->unread));
	struct bytes reply;
	bool is_whole = dns_stream_first(&attempt->unread, &reply);
	if (is_whole && reply_matches(reply, attempt->lookup->request.query))
		take_reply(attempt, reply);
	else if (is_whole || !is_open)
		attempt_fail(attempt);
	else
		uv_poll_start(poll, attempt->unsent.size > 0 ? UV_WRITABLE : UV_READABLE, on_stream);
}

static bool send_datagram(int fd, const struct lookup *lookup)
{
	return send(fd, lookup->request.query.data, lookup->request.query.size, 0) >= 0 || errno == EAGAIN;
}

/* When sockets run out, the task with the most look-ups loses its oldest, so that it cannot starve the others. */
static bool make_room(const struct lookup *lookup)
{
	struct forwarder *forwarder = lookup->share->forwarder;
	while (forwarder->sockets >= forwarder->most_sockets) {
		struct share *largest = lookup->share;
		for (struct share *share = forwarder->shares; share; share = share->next)
			largest = share->count > largest->count ? share : largest;
		if (largest == lookup->share)
			return false;
		conclude(largest->lookups, largest->lookups->request.failure);
	}
	return true;
}

static int take_socket(struct lookup *lookup, int family, bool is_inside_socket)
{
	struct share *share = lookup->share;
	bool is_stream = lookup->request.over_tcp;
	if (is_inside_socket) {
		int *last = &share->inside[is_stream].items[share->inside[is_stream].count - 1], fd = *last;
		ARRAY_REMOVE(&share->inside[is_stream], last);
		return fd;
	}
	/* Nothing leaves for a task that is only on internal networks, or DNS would give it a way out. */
	if (share->is_sealed || !make_room(lookup))
		return -1;
	int fd = socket(family, (is_stream ? SOCK_STREAM : SOCK_DGRAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	share->forwarder->sockets += fd >= 0;
	return fd;
}

static bool attempt_start(struct lookup *lookup, const union socket_address *server, bool is_inside_socket)
{
	bool is_stream = lookup->request.over_tcp;
	int fd = take_socket(lookup, server->any.sa_family, is_inside_socket);
	if (fd < 0)
		return false;
	if ((connect(fd, &server->any, sizeof(*server)) < 0 && errno != EINPROGRESS) ||
	    (!is_stream && !send_datagram(fd, lookup))) {
		release_socket(lookup, fd, is_inside_socket);
		return false;
	}
	struct attempt *attempt = NEW(struct attempt);
	*attempt = (struct attempt){ .fd = fd, .is_inside = is_inside_socket, .lookup = lookup };
	DL_APPEND(lookup->attempts, attempt);
	if (is_stream)
		dns_stream_add(&attempt->unsent, lookup->request.query);
	uv_poll_init(lookup->timer.loop, &attempt->poll, fd);
	uv_poll_start(&attempt->poll, is_stream ? UV_WRITABLE : UV_READABLE, is_stream ? on_stream : on_datagram);
	return true;
}

/* Returns whether a server was asked, or will be once the task has an idle socket. */
static bool ask_next_server(struct lookup *lookup)
{
	struct share *share = lookup->share;
	const struct resolvers *resolvers = resolvers_of(share);
	while (lookup->next_server < resolvers->servers.count) {
		union socket_address server = resolvers->servers.items[lookup->next_server];
		bool is_inside_socket = resolvers == &share->own && is_inside(share->network, &server);
		if (is_inside_socket && share->inside[lookup->request.over_tcp].count == 0) {
			if (!lookup->prev_waiting)
				DL_APPEND2(share->waiting, lookup, prev_waiting, next_waiting);
			return true;
		}
		lookup->next_server++;
		if (attempt_start(lookup, &server, is_inside_socket))
			return true;
	}
	return false;
}

static void on_pause_over(uv_timer_t *timer)
{
	struct lookup *lookup = (struct lookup *)timer;
	if (++lookup->pauses >= PAUSES_AFTER_LAST_SERVER && lookup->prev_waiting) {
		stop_waiting(lookup);
		lookup->next_server++;
	}
	if (!lookup->request.over_tcp && lookup->pauses < PAUSES_AFTER_LAST_SERVER)
		for (const struct attempt *attempt = lookup->attempts; attempt; attempt = attempt->next)
			send_datagram(attempt->fd, lookup);
	on_turn(timer);
}

static void on_turn(uv_timer_t *timer)
{
	struct lookup *lookup = (struct lookup *)timer;
	bool has_asked = ask_next_server(lookup);
	if (has_asked && !lookup->prev_waiting)
		lookup->pauses = 0;
	if (has_asked || (lookup->attempts && lookup->pauses < PAUSES_AFTER_LAST_SERVER))
		uv_timer_start(timer, on_pause_over, PAUSE_MS, 0);
	else
		conclude(lookup, lookup->request.failure);
}

bool lookup_start(struct share *share, const struct lookup_request *request)
{
	if (share->count >= MOST_LOOKUPS_PER_TASK)
		return false;
	struct lookup *lookup = NEW(struct lookup);
	*lookup = (struct lookup){ .share = share, .request = *request };
	lookup->request.query = bytes_copy(request->query);
	lookup->request.failure = bytes_copy(request->failure);
	DL_APPEND(share->lookups, lookup);
	share->count++;
	uv_timer_init(share->forwarder->loop, &lookup->timer);
	uv_timer_start(&lookup->timer, on_turn, 0, 0);
	return true;
}

void lookups_cancel(struct share *share, const void *owner)
{
	struct lookup *lookup, *next;
	DL_FOREACH_SAFE(share->lookups, lookup, next)
		if (lookup->request.owner == owner)
			lookup_end(lookup);
}

void share_open(struct share *share, struct forwarder *forwarder, const struct task_network *network, bool is_sealed)
{
	*share = (struct share){ .forwarder = forwarder, .network = network, .is_sealed = is_sealed };
	read_own_servers(network, &share->own);
	DL_APPEND(forwarder->shares, share);
}

void share_close(struct share *share)
{
	while (share->lookups)
		lookup_end(share->lookups);
	for (size_t i = 0; i < COUNT_OF(share->inside); i++) {
		ARRAY_EACH(fd, &share->inside[i])
			close(*fd);
		array_clear(&share->inside[i]);
	}
	resolvers_clear(&share->own);
	DL_DELETE(share->forwarder->shares, share);
}

bool share_may_forward(const struct share *share)
{
	return !share->is_sealed || network_has_inside_server(share->network);
}
