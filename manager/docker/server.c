#include "manager/docker/server.h"

#include <unistd.h>

#include "manager/docker/emit.h"
#include "manager/docker/private.h"
#include "manager/docker/routes.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

enum { NEWEST_MINOR = 44, OLDEST_MINOR = 24, IDLE_S = 300 };
/* The largest secret fits, in base64. */
#define LARGEST_BODY MIB
/* Up to this, a body that we do not want is read and dropped, since a client reads no refusal while it still sends. */
#define LARGEST_DROPPED_BODY (64 * MIB)

static int check_caller(struct manager *manager, struct docker_caller *caller, struct error *err)
{
	return caller->check ? caller->check(manager, caller, err) : 0;
}

/* Only admins and deployers have routes that take a body, so nobody else can make us keep one. */
static size_t body_room(void *data, const struct http_request *request)
{
	struct docker_server *server = data;
	struct docker_caller caller = docker_connections_find(&server->connections, http_socket(request))->caller;
	struct error ignored;
	check_caller(server->manager, &caller, &ignored);
	return caller.access >= DOCKER_DEPLOYER ? LARGEST_BODY : 0;
}

static int read_body(struct docker_exchange *exchange, struct error *err)
{
	struct bytes text = http_body(exchange->http);
	json_error_t fault = { 0 };
	exchange->body =
		text.size == 0 ? json_null() : json_loadb((char *)text.data, text.size, JSON_DECODE_ANY, &fault);
	if (!exchange->body)
		return error_set(err, -EINVAL, "the body is not JSON: a fault at byte %d", fault.position);
	if (json_is_null(exchange->body))
		exchange->body = must_have(json_object());
	return json_is_object(exchange->body) ? 0 : error_set(err, -EINVAL, "expected a JSON object as the body");
}

static void run_route(struct docker_exchange *exchange)
{
	const struct docker_route *route = exchange_of(exchange)->route;
	struct error err;
	if (docker_failed(exchange, check_caller(exchange->manager, &exchange->caller, &err), &err) ||
	    docker_denied(exchange, route->access))
		return;
	if (http_body_was_dropped(exchange->http) && text_equal(route->method, "POST"))
		docker_fail(exchange, HTTP_TOO_LARGE, "expected a body of at most %s", size_text(LARGEST_BODY).text);
	else if (!docker_failed(exchange, read_body(exchange, &err), &err))
		route->handle(exchange);
}

static void on_caught_up(void *data, const struct outcome *outcome)
{
	struct exchange *exchange = data;
	exchange->waits--;
	if (!exchange->is_ended && outcome->status != STATUS_OK)
		docker_refuse(&exchange->shared, status_to_code(outcome->status), outcome->message);
	turns_queue(exchange);
}

/* Reads a prefix such as /v1.44, and moves `*path` past it. */
static int read_version(const char **path, unsigned *ret_minor, struct error *err)
{
	const char *text = text_after(*path, "/v");
	int length = text ? (int)strspn(text, "0123456789.") : 0;
	*ret_minor = NEWEST_MINOR;
	if (length == 0 || text[length] != '/')
		return 0;
	char *end;
	unsigned long major = strtoul(text, &end, 10), minor = *end == '.' ? strtoul(end + 1, NULL, 10) : 0;
	if (major > 1 || (major == 1 && minor > NEWEST_MINOR))
		return error_set(err, -EINVAL,
				 "client version %.*s is too new. Maximum supported API version is " DOCKER_API_VERSION,
				 MIN(length, 40), text);
	if (major == 0 || minor < OLDEST_MINOR)
		return error_set(
			err, -EINVAL,
			"client version %.*s is too old. Minimum supported API version is " DOCKER_OLDEST_API_VERSION
			", please upgrade your client to a newer version",
			MIN(length, 40), text);
	*ret_minor = (unsigned)minor;
	*path = text + length;
	return 0;
}

/* A follower may not have heard of a new context or task yet, so a caller that seems unknown waits for the barrier too.
 */
static bool needs_barrier(struct exchange *exchange)
{
	struct docker_caller caller = exchange->shared.caller;
	struct error ignored;
	return !exchange->route->is_stateless || check_caller(exchange->server->manager, &caller, &ignored) < 0;
}

static void on_request(void *data, struct http_request *request)
{
	struct docker_server *server = data;
	struct exchange *exchange = turns_add(server, request);
	struct docker_exchange *shared = &exchange->shared;
	const char *path = http_path(request);
	struct error err;
	if (docker_failed(shared, read_version(&path, &shared->api_minor, &err), &err))
		return;
	exchange->route = docker_route_find(http_method(request), path, &shared->name);
	if (!exchange->route) {
		docker_fail(shared, HTTP_NOT_FOUND,
			    "Paddock does not serve %.20s %.200s; it has only the Swarm part of Docker's API",
			    http_method(request), path);
		return;
	}
	shared->kind = exchange->route->kind;
	exchange->begin = run_route;
	if (!needs_barrier(exchange)) {
		turns_queue(exchange);
		return;
	}
	exchange->waits++;
	replica_catch_up(server->manager->replica, LEADER_SEARCH_MS, on_caught_up, exchange);
}

static void on_closing(void *data, int fd)
{
	docker_connections_closing(&((struct docker_server *)data)->connections, fd);
}

static int start_server(struct manager *manager, struct error *err)
{
	AUTO_FREE struct docker_server *server = NEW(struct docker_server);
	struct http_options options = { .most_connections = MOST_DOCKER_CONNECTIONS,
					.idle_s = IDLE_S,
					.largest_body = LARGEST_DROPPED_BODY,
					.on_request = on_request,
					.owner = server,
					.body_room = body_room,
					.on_closing = on_closing };
	int r = http_server_start(manager->loop, -1, &options, &server->http, err);
	if (r < 0)
		return r;
	server->manager = manager;
	turns_init(server);
	manager->docker = TAKE(server);
	return 0;
}

/* Answers before the request is read, so that a connection for which there is no room costs nothing more. */
static void turn_away(int fd, const char *reason)
{
	AUTO_BUFFER struct buffer body = { 0 };
	emit_object(&body, NULL);
	emit_text(&body, "message", reason);
	emit_object_end(&body);
	AUTO_FREE char *answer = xasprintf("HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\n"
					   "Connection: close\r\nContent-Length: %zu\r\n\r\n%s",
					   body.size, buffer_text(&body));
	send(fd, answer, strlen(answer), MSG_DONTWAIT | MSG_NOSIGNAL);
	close(fd);
}

void docker_server_adopt(struct manager *manager, int fd, const struct docker_caller *caller)
{
	struct error err;
	if ((!manager->docker && start_server(manager, &err) < 0) ||
	    docker_connections_add(&manager->docker->connections, fd, caller, manager_now(manager), &err) < 0)
		turn_away(fd, err.message);
	else if (!http_server_adopt(manager->docker->http, fd))
		docker_connections_closing(&manager->docker->connections, fd);
}

void docker_server_tick(struct manager *manager)
{
	if (!manager->docker)
		return;
	turns_tick(manager->docker);
	json_cache_tick(&manager->docker->cache);
}
