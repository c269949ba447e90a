#include "agent/net/dns/server.h"

#include "agent/net/dns/answers.h"
#include "agent/net/dns/streams.h"

enum { CONNECTION_IDLE_MS = 10000, RETIRING_IDLE_MS = 500, TAKEN_PER_POLL = 32 };
enum { MOST_CONNECTIONS_PER_TASK = 1024, MOST_UNSENT = 1 << 16 };

struct listener {
	uv_poll_t poll;
	int fd;
	enum socket_role role;
	struct dns_server *server;
	struct client *client; /* NULL if it is shared */
};

struct connection {
	uv_poll_t poll;
	uv_timer_t timer;
	int fd;
	struct client *client;
	struct buffer unread, unsent;
	size_t lookups;
	bool has_sent_all; /* the client has closed its half */
	struct connection *prev, *next;
};

/* What the server has open for one task. */
struct client {
	uint64_t task;
	struct dns_server *server;
	struct asker *asker;
	struct listener *listeners[LISTENING_ROLES];
	struct share share;
	struct connection *connections;
	size_t connection_count;
	UT_hash_handle hh;
};

struct client_address {
	uint64_t address;
	struct client *client;
	UT_hash_handle hh;
};

/* The router has checked the source address of whatever reaches the gateway. */
static struct client *client_of(const struct listener *listener, const struct sockaddr_in *from)
{
	if (listener->role == ROLE_LOOPBACK_UDP || listener->role == ROLE_LOOPBACK_TCP)
		return listener->client;
	const struct client_address *found = TABLE_FIND_ID(listener->server->addresses, ntohl(from->sin_addr.s_addr));
	return found ? found->client : NULL;
}

/* Answers the request's query into `reply`, or starts a look-up that will call the request done. */
static enum query_outcome serve(struct client *client, struct lookup_request request, struct buffer *reply)
{
	struct query query = { .message = request.query,
			       .asker = client->asker,
			       .over_tcp = request.over_tcp,
			       .may_forward = share_may_forward(&client->share),
			       .rotation = (size_t)random() };
	enum query_outcome outcome = query_answer(&client->server->table, &query, reply);
	request.failure = buffer_view(reply);
	return outcome == QUERY_FORWARDED && !lookup_start(&client->share, &request) ? QUERY_ANSWERED : outcome;
}

static void reply_through(const struct listener *listener, const struct sockaddr_in *to, struct bytes reply)
{
	if (listener)
		sendto(listener->fd, reply.data, reply.size, 0, (const struct sockaddr *)to, sizeof(*to));
}

/* Replies go through the shared socket, since a task's own would fail a send after each ICMP error. */
static void reply_from_gateway(const struct lookup_request *request, struct bytes reply)
{
	reply_through(((struct client *)request->owner)->server->shared[ROLE_GATEWAY_UDP], &request->from, reply);
}

static void reply_from_loopback(const struct lookup_request *request, struct bytes reply)
{
	reply_through(((struct client *)request->owner)->listeners[ROLE_LOOPBACK_UDP], &request->from, reply);
}

static void on_datagrams(uv_poll_t *poll, int status, int events)
{
	const struct listener *listener = (struct listener *)poll;
	if (status < 0) /* libuv stops polling at an ICMP error, which the next read clears */
		uv_poll_start(poll, UV_READABLE, on_datagrams);
	for (unsigned i = 0; i < TAKEN_PER_POLL; i++) {
		uint8_t data[LARGEST_QUERY];
		struct lookup_request request = { .done = listener->role == ROLE_GATEWAY_UDP ? reply_from_gateway
											     : reply_from_loopback };
		ssize_t size = recvfrom(listener->fd, data, sizeof(data), 0, (struct sockaddr *)&request.from,
					&(socklen_t){ sizeof(request.from) });
		if (size < 0)
			return;
		request.query = (struct bytes){ data, (size_t)size };
		request.owner = client_of(listener, &request.from);
		AUTO_BUFFER struct buffer reply = { 0 };
		if (request.owner && serve(request.owner, request, &reply) == QUERY_ANSWERED)
			request.done(&request, buffer_view(&reply));
	}
}

static void on_connection_closed(uv_handle_t *timer)
{
	free(timer->data);
}

static void on_poll_closed(uv_handle_t *poll)
{
	uv_close((uv_handle_t *)&((struct connection *)poll)->timer, on_connection_closed);
}

static void connection_end(struct connection *connection)
{
	struct client *client = connection->client;
	if (connection->lookups > 0)
		lookups_cancel(&client->share, connection);
	DL_DELETE(client->connections, connection);
	client->connection_count--;
	client->server->connections--;
	buffer_clear(&connection->unread);
	buffer_clear(&connection->unsent);
	uv_timer_stop(&connection->timer);
	uv_close((uv_handle_t *)&connection->poll, on_poll_closed);
	close(connection->fd);
}

static void on_connection_idle(uv_timer_t *timer)
{
	struct connection *connection = timer->data;
	if (connection->lookups == 0)
		connection_end(connection);
}

static void on_connection_ready(uv_poll_t *poll, int status, int events);
static void on_lookup_done(const struct lookup_request *request, struct bytes reply);

/* Serves the queries that have arrived, all at once, but stops while the client is not reading its replies. */
static void connection_advance(struct connection *connection)
{
	struct lookup_request request = { .over_tcp = true, .done = on_lookup_done, .owner = connection };
	bool is_sound = dns_stream_send(connection->fd, &connection->unsent);
	while (is_sound && connection->unsent.size == 0 && dns_stream_first(&connection->unread, &request.query)) {
		AUTO_BUFFER struct buffer reply = { 0 };
		enum query_outcome outcome = serve(connection->client, request, &reply);
		dns_stream_drop_first(&connection->unread, request.query);
		connection->lookups += outcome == QUERY_FORWARDED;
		if (outcome == QUERY_ANSWERED)
			dns_stream_add(&connection->unsent, buffer_view(&reply));
		is_sound = outcome != QUERY_DROPPED && dns_stream_send(connection->fd, &connection->unsent);
	}
	int events = connection->unsent.size > 0 ? UV_WRITABLE : connection->has_sent_all ? 0 : UV_READABLE;
	if (!is_sound || connection->unsent.size > MOST_UNSENT + LARGEST_DNS_MESSAGE ||
	    (events == 0 && connection->lookups == 0)) {
		connection_end(connection);
		return;
	}
	uv_poll_start(&connection->poll, events, on_connection_ready);
	uv_timer_start(&connection->timer, on_connection_idle,
		       connection->client->server->is_listening ? CONNECTION_IDLE_MS : RETIRING_IDLE_MS, 0);
}

static void on_lookup_done(const struct lookup_request *request, struct bytes reply)
{
	struct connection *connection = request->owner;
	connection->lookups--;
	dns_stream_add(&connection->unsent, reply);
	connection_advance(connection);
}

static void on_connection_ready(uv_poll_t *poll, int status, int events)
{
	struct connection *connection = (struct connection *)poll;
	if (status < 0) {
		connection_end(connection);
		return;
	}
	if (events & UV_READABLE && !dns_stream_receive(connection->fd, &connection->unread))
		connection->has_sent_all = true;
	connection_advance(connection);
}

/* At a limit, the task with the most connections loses its oldest, so that it cannot starve the others. */
static void make_room(struct client *client)
{
	struct dns_server *server = client->server;
	if (client->connection_count < MOST_CONNECTIONS_PER_TASK && server->connections < server->most_connections)
		return;
	TABLE_EACH(other, server->clients)
		client = other->connection_count > client->connection_count ? other : client;
	if (client->connections)
		connection_end(client->connections);
}

static void on_connections(uv_poll_t *poll, int status, int events)
{
	const struct listener *listener = (struct listener *)poll;
	for (unsigned i = 0; i < TAKEN_PER_POLL; i++) {
		struct sockaddr_in from = { 0 };
		AUTO_CLOSE int fd = accept4(listener->fd, (struct sockaddr *)&from, &(socklen_t){ sizeof(from) },
					    SOCK_NONBLOCK | SOCK_CLOEXEC);
		if (fd < 0)
			return;
		struct client *client = client_of(listener, &from);
		if (!client)
			continue;
		make_room(client);
		struct connection *connection = NEW(struct connection);
		*connection = (struct connection){ .fd = TAKE_FD(fd), .client = client, .timer.data = connection };
		DL_APPEND(client->connections, connection);
		client->connection_count++;
		client->server->connections++;
		uv_poll_init(poll->loop, &connection->poll, connection->fd);
		uv_timer_init(poll->loop, &connection->timer);
		connection_advance(connection);
	}
}

static void listener_update(struct listener *listener)
{
	if (!listener)
		return;
	bool is_stream = listener->role == ROLE_GATEWAY_TCP || listener->role == ROLE_LOOPBACK_TCP;
	uv_poll_start(&listener->poll, listener->server->is_listening ? UV_READABLE : 0,
		      is_stream ? on_connections : on_datagrams);
}

static void listener_close(struct listener *listener)
{
	if (!listener)
		return;
	uv_close((uv_handle_t *)&listener->poll, free_handle);
	close(listener->fd);
}

static void add_socket(struct dns_server *server, uint64_t task, enum socket_role role, int fd)
{
	struct client *client = TABLE_FIND_ID(server->clients, task);
	if (role >= LISTENING_ROLES && client) {
		share_add_inside_socket(&client->share, fd, role == ROLE_INSIDE_TCP);
	} else if (role < LISTENING_ROLES && (client || task == 0)) {
		struct listener **place = client ? &client->listeners[role] : &server->shared[role];
		listener_close(*place);
		*place = NEW(struct listener);
		**place = (struct listener){ .fd = fd, .role = role, .server = server, .client = client };
		uv_poll_init(server->forwarder.loop, &(*place)->poll, fd);
		listener_update(*place);
	} else {
		close(fd);
	}
}

static void remove_client(struct dns_server *server, struct client *client)
{
	if (!client)
		return;
	while (client->connections)
		connection_end(client->connections);
	share_close(&client->share);
	for (size_t role = 0; role < LISTENING_ROLES; role++)
		listener_close(client->listeners[role]);
	ARRAY_EACH(attachment, &client->asker->network.attachments) {
		struct client_address *found = TABLE_FIND_ID(server->addresses, attachment->address);
		if (found && found->client == client) {
			TABLE_DELETE(server->addresses, found);
			free(found);
		}
	}
	name_table_remove_asker(&server->table, client->asker);
	TABLE_DELETE(server->clients, client);
	free(client);
}

static void add_client(struct dns_server *server, uint64_t task, const struct task_network *network)
{
	remove_client(server, TABLE_FIND_ID(server->clients, task));
	struct client *client = NEW(struct client);
	*client = (struct client){ task, server, name_table_add_asker(&server->table, task, network) };
	share_open(&client->share, &server->forwarder, &client->asker->network, asker_is_sealed(client->asker));
	TABLE_ADD_ID(server->clients, task, client);
	/* The newest task gets an address, since one that the cluster has forgotten may still be stopping with it. */
	ARRAY_EACH(attachment, &network->attachments) {
		struct client_address *found = TABLE_FIND_ID(server->addresses, attachment->address);
		if (!found) {
			found = NEW(struct client_address);
			found->address = attachment->address;
			TABLE_ADD_ID(server->addresses, address, found);
		}
		found->client = client;
	}
}

static void set_listening(struct dns_server *server, bool is_listening)
{
	server->is_listening = is_listening;
	for (size_t role = 0; role < LISTENING_ROLES; role++) {
		listener_update(server->shared[role]);
		TABLE_EACH(client, server->clients)
			listener_update(client->listeners[role]);
	}
}

void dns_server_apply(struct dns_server *server, const struct feed_message *message, int fd)
{
	switch ((enum feed_kind)message->kind) {
	case FEED_SOCKET:
		add_socket(server, message->id, message->role, fd);
		break;
	case FEED_ENDPOINT:
		name_table_put(&server->table, message->endpoint);
		break;
	case FEED_ENDPOINT_GONE:
		name_table_remove(&server->table, message->id);
		break;
	case FEED_TASK:
		add_client(server, message->id, message->network);
		break;
	case FEED_TASK_GONE:
		remove_client(server, TABLE_FIND_ID(server->clients, message->id));
		break;
	case FEED_SILENT_ROUTERS:
		array_clear(&server->table.silent_routers);
		ARRAY_EACH(router, &message->routers)
			ARRAY_PUSH(&server->table.silent_routers, *router);
		id_array_make_set(&server->table.silent_routers);
		break;
	case FEED_RESOLVER:
		memcpy(ARRAY_ADD(&server->forwarder.given.servers), message->address.data,
		       sizeof(union socket_address));
		break;
	case FEED_COMPLETE:
		set_listening(server, true);
		break;
	case FEED_PING:
		break;
	}
}

void dns_server_init(struct dns_server *server, uv_loop_t *loop, size_t most_descriptors)
{
	*server = (struct dns_server){ .forwarder = { .loop = loop, .most_sockets = most_descriptors * 2 / 3 },
				       .most_connections = most_descriptors / 3 };
}

void dns_server_retire(struct dns_server *server)
{
	set_listening(server, false);
	TABLE_EACH(client, server->clients)
		for (struct connection *connection = client->connections; connection; connection = connection->next)
			uv_timer_start(&connection->timer, on_connection_idle, RETIRING_IDLE_MS, 0);
}

bool dns_server_is_idle(const struct dns_server *server)
{
	TABLE_EACH(client, server->clients)
		if (client->share.count > 0)
			return false;
	return server->connections == 0;
}

static bool hand_over(struct listener *const *listeners, uint64_t task, int socket)
{
	for (uint32_t role = 0; role < LISTENING_ROLES; role++) {
		AUTO_BUFFER struct buffer packed = { 0 };
		schema_pack(&feed_message_schema, &(struct feed_message){ FEED_SOCKET, task, role }, &packed);
		if (listeners[role] && feed_send(socket, buffer_view(&packed), listeners[role]->fd) < 0)
			return false;
	}
	return true;
}

void dns_server_hand_over(const struct dns_server *server, int socket)
{
	bool is_open = hand_over(server->shared, 0, socket);
	TABLE_EACH(client, server->clients)
		is_open = is_open && hand_over(client->listeners, client->task, socket);
}
