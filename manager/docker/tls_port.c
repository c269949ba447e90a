#include "manager/docker/tls_port.h"

#include "manager/audit/audit.h"
#include "manager/ca/authority.h"
#include "manager/docker/server.h"
#include "manager/peers/connections.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/http/library.h"
#include "proto/wire/address.h"

enum { MOST_HANDSHAKES = 512, MOST_BRIDGES = 2048, HANDSHAKE_MS = 10000, UNREAD_MS = 300000 };
#define CERTIFICATE_LIFE_MS (7 * DAY_MS)

struct tls_port {
	struct manager *manager;
	uv_tcp_t listener;
	struct tls *tls;
	struct authority authority;
	struct address listened, advertised;
	struct bridge *handshakes; /* oldest first */
	unsigned handshake_count, bridge_count;
};

/* Each side is read only while the other has nothing left to send. A side is NULL once it has closed. */
struct bridge {
	struct tls_port *port;
	struct stream *client, *server;
	struct call_source source;
	bool is_in_handshake;
	struct bridge *prev, *next;
};

/*
 * Docker's clients check the host's name, which a manager's own certificate lacks. So each connection gets a
 * certificate for the name that it asked for and for our addresses. Only a manager has the CA's key, so such a
 * certificate proves as much as the manager's own.
 */
static int certify(SSL *session, void *data)
{
	const struct bridge *bridge = data;
	const struct tls_port *port = bridge->port;
	AUTO_FREE char *local = stream_local_host(bridge->client);
	const char *hosts[] = { text_or(SSL_get_servername(session, TLSEXT_NAMETYPE_host_name), "localhost"),
				text_after(local, "::ffff:") ?: local, port->advertised.host, "127.0.0.1", "::1" };
	AUTO_CERTIFICATE X509 *certificate = certificate_make_for_hosts(
		&port->tls->self, &(string_array){ (char **)hosts, COUNT_OF(hosts) }, SSL_get_privatekey(session),
		CERTIFICATE_LIFE_MS, port->authority.certificate, port->authority.key);
	return SSL_use_certificate(session, certificate);
}

static void end_handshake(struct bridge *bridge)
{
	if (!bridge->is_in_handshake)
		return;
	bridge->is_in_handshake = false;
	DL_DELETE(bridge->port->handshakes, bridge);
	bridge->port->handshake_count--;
}

static void free_if_closed(struct bridge *bridge)
{
	if (bridge->client || bridge->server)
		return;
	bridge->port->bridge_count--;
	free(bridge);
}

/* Returns whether `to` has fallen behind. */
static bool pass_on(struct stream *from, struct stream *to, struct bytes data)
{
	if (!to || stream_is_closing(to))
		return false;
	buffer_add(stream_output(to), data.data, data.size);
	stream_flush(to);
	bool is_behind = stream_backlog(to) > 0;
	stream_pause(from, is_behind);
	return is_behind;
}

static void on_server_data(void *data, struct bytes bytes)
{
	struct bridge *bridge = data;
	if (pass_on(bridge->server, bridge->client, bytes))
		stream_set_deadline(bridge->client, UNREAD_MS);
}

static void on_server_drained(void *data)
{
	struct bridge *bridge = data;
	if (bridge->client)
		stream_pause(bridge->client, false);
}

static void on_server_close(void *data, int code, const char *reason)
{
	struct bridge *bridge = data;
	bridge->server = NULL;
	if (bridge->client) {
		stream_pause(bridge->client, false);
		stream_finish(bridge->client, code, reason);
	}
	free_if_closed(bridge);
}

static int check_context(const struct manager *manager, struct docker_caller *caller, struct error *err)
{
	return connections_check_context(manager, &caller->context, err);
}

static enum docker_access access_of(const struct principal *peer)
{
	return peer->role == ROLE_ADMIN      ? DOCKER_ADMIN
	       : peer->role == ROLE_DEPLOYER ? DOCKER_DEPLOYER
					     : DOCKER_READ_ONLY;
}

static void on_client_open(void *data, const struct principal *peer)
{
	static const struct stream_events events = { .on_data = on_server_data,
						     .on_close = on_server_close,
						     .on_drained = on_server_drained };
	struct bridge *bridge = data;
	struct manager *manager = bridge->port->manager;
	int pair[2];
	end_handshake(bridge);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0) {
		stream_close(bridge->client, -EAGAIN, "we are out of descriptors");
		return;
	}
	stream_set_deadline(bridge->client, 0);
	stream_set_patience(bridge->client, UNREAD_MS);
	bridge->server = stream_new(manager->loop, &events, bridge);
	stream_adopt_unix(bridge->server, pair[0]);
	docker_server_adopt(manager, pair[1],
			    &(struct docker_caller){ .access = access_of(peer),
						     .context = *peer,
						     .source = bridge->source,
						     .check = check_context });
}

static void on_client_data(void *data, struct bytes bytes)
{
	struct bridge *bridge = data;
	pass_on(bridge->client, bridge->server, bytes);
}

static void on_client_drained(void *data)
{
	struct bridge *bridge = data;
	if (!bridge->server)
		return;
	stream_set_deadline(bridge->client, 0);
	stream_pause(bridge->server, false);
}

static void on_client_close(void *data, int code, const char *reason)
{
	struct bridge *bridge = data;
	bridge->client = NULL;
	if (bridge->is_in_handshake)
		audit_failed_handshake(bridge->port->manager, &bridge->source, code, reason);
	end_handshake(bridge);
	if (bridge->server)
		stream_close(bridge->server, code, reason);
	free_if_closed(bridge);
}

/* Moves to the manager's new CA. Handshakes that are under way end, or it would certify the old key for them. */
static void follow_rotation(struct tls_port *port)
{
	const struct manager *manager = port->manager;
	if (port->tls->self.authority == manager->tls->self.authority)
		return;
	while (port->handshakes) {
		stream_close(port->handshakes->client, -EAGAIN, AUTHORITY_REPLACED);
		end_handshake(port->handshakes);
	}
	authority_close(&port->authority);
	struct error err;
	if (authority_open(&manager->identity, &port->authority, &err) < 0 ||
	    tls_replace(port->tls, &manager->identity, &err) < 0)
		log_fatal("cannot serve Docker's API with the new CA: %s", err.message);
}

static void on_connection(uv_stream_t *listener, int status)
{
	static const struct stream_events events = { on_client_open, on_client_data, on_client_close,
						     on_client_drained };
	struct tls_port *port = listener->data;
	if (status < 0)
		return;
	follow_rotation(port);
	struct bridge *bridge = NEW(struct bridge);
	*bridge = (struct bridge){ .port = port,
				   .client = stream_new(listener->loop, &events, bridge),
				   .is_in_handshake = true };
	DL_APPEND(port->handshakes, bridge);
	port->handshake_count++;
	port->bridge_count++;
	stream_accept(bridge->client, listener, port->tls);
	bridge->source = stream_source(bridge->client);
	bridge->source.is_docker = true;
	stream_set_deadline(bridge->client, HANDSHAKE_MS);
	if (stream_session(bridge->client))
		SSL_set_cert_cb(stream_session(bridge->client), certify, bridge);
	if (port->handshake_count > MOST_HANDSHAKES || port->bridge_count > MOST_BRIDGES) {
		stream_close(port->handshakes->client, -EAGAIN, "there are too many connections");
		end_handshake(port->handshakes);
	}
}

int docker_port_bind(const char *address, struct error *err)
{
	return mhd_load(err) ?: tcp_socket_bind(address, err);
}

int docker_port_start(struct manager *manager, const char *address, int fd, struct error *err)
{
	static struct tls_port port;
	port.manager = manager;
	int r = address_parse(address, &port.listened, err) ?: address_parse(manager->identity.address, &port.advertised, err) ?: authority_open(&manager->identity, &port.authority, err)
			?: tls_for_contexts(&manager->identity, &port.tls, err);
	if (r < 0)
		return r;
	manager->docker_address = address_is_wildcard(&port.listened)
					  ? address_text(port.advertised.host, port.listened.port)
					  : xstrdup(address);
	uv_tcp_init(manager->loop, &port.listener);
	port.listener.data = &port;
	if (uv_tcp_open(&port.listener, fd) < 0 ||
	    uv_listen((uv_stream_t *)&port.listener, SOMAXCONN, on_connection) < 0)
		return error_errno(err, "cannot listen for Docker's API");
	return 0;
}
