/* Runs the exchanges in turn, so that no number of requests keeps the loop from Raft for long. */
#include "manager/docker/private.h"

enum { SHARE_OF_AN_ITERATION_NS = 4000000 };
/* After an iteration this slow, the exchanges rest for as long again, since a commit needs several iterations. */
enum { SLOW_ITERATION_MS = 20, LONGEST_REST_MS = 500 };
/* A stream gets no turn while its client has this much left to read. */
enum { PAUSE_ABOVE = 32768 };

static void exchange_free(struct exchange *exchange)
{
	struct docker_server *server = exchange->server;
	struct docker_exchange *shared = &exchange->shared;
	DL_DELETE(server->exchanges, exchange);
	docker_connections_release(&server->connections, exchange->connection, manager_now(server->manager));
	if (shared->free_data)
		shared->free_data(shared->data);
	free(shared->name);
	json_decref(shared->body);
	buffer_clear(&shared->out);
	array_clear(&exchange->list.ids);
	free(exchange);
}

static void take_turn(struct exchange *exchange)
{
	struct docker_exchange *shared = &exchange->shared;
	if (exchange->is_ended) {
		if (exchange->waits == 0)
			exchange_free(exchange);
	} else if (http_is_gone(shared->http)) {
		/* A handler that is in the middle of a change goes on, so that the change is not left half made. */
		if (exchange->begin || exchange->pump)
			exchange_cut_off(exchange);
	} else if (exchange->waits == 0 && exchange->begin) {
		TAKE(exchange->begin)(shared);
	} else if (exchange->waits == 0 && exchange->pump && http_backlog(shared->http) <= PAUSE_ABOVE) {
		exchange->pump(shared);
		exchange_flush(exchange);
	}
}

static void run_turns(uv_idle_t *runner);

static void on_rested(uv_timer_t *rest)
{
	struct docker_server *server = rest->data;
	if (server->queue)
		uv_idle_start(&server->runner, run_turns);
}

static void run_turns(uv_idle_t *runner)
{
	struct docker_server *server = runner->data;
	uint64_t begun_ns = uv_hrtime(), taken_ns;
	do {
		struct exchange *exchange = server->queue;
		DL_DELETE2(server->queue, exchange, prev_in_queue, next_in_queue);
		exchange->is_queued = false;
		take_turn(exchange);
		taken_ns = uv_hrtime() - begun_ns;
	} while (server->queue && taken_ns < SHARE_OF_AN_ITERATION_NS);
	uint64_t taken_ms = taken_ns / 1000000;
	if (server->queue && taken_ms >= SLOW_ITERATION_MS) {
		uv_update_time(runner->loop);
		uv_timer_start(&server->rest, on_rested, MIN(taken_ms, LONGEST_REST_MS), 0);
	}
	if (!server->queue || taken_ms >= SLOW_ITERATION_MS)
		uv_idle_stop(runner);
}

void turns_init(struct docker_server *server)
{
	uv_idle_init(server->manager->loop, &server->runner);
	uv_timer_init(server->manager->loop, &server->rest);
	server->runner.data = server->rest.data = server;
}

void turns_queue(struct exchange *exchange)
{
	struct docker_server *server = exchange->server;
	if (exchange->is_queued)
		return;
	exchange->is_queued = true;
	DL_APPEND2(server->queue, exchange, prev_in_queue, next_in_queue);
	if (!uv_is_active((uv_handle_t *)&server->rest))
		uv_idle_start(&server->runner, run_turns);
}

static void on_client_news(void *exchange)
{
	turns_queue(exchange);
}

struct exchange *turns_add(struct docker_server *server, struct http_request *request)
{
	struct docker_connection *connection = docker_connections_find(&server->connections, http_socket(request));
	struct exchange *exchange = NEW(struct exchange);
	*exchange = (struct exchange){ .shared = { .manager = server->manager,
						   .cache = &server->cache,
						   .http = request,
						   .caller = connection->caller },
				       .server = server,
				       .connection = connection };
	connection->exchanges++;
	DL_APPEND(server->exchanges, exchange);
	http_watch(request, on_client_news, exchange);
	return exchange;
}

/* An answer that is under way was begun for one level of access, so it cannot go on with a lower one. */
static bool keeps_its_rights(const struct exchange *exchange)
{
	struct docker_caller now = exchange->shared.caller;
	struct error ignored;
	return !now.check || (now.check(exchange->server->manager, &now, &ignored) == 0 &&
			      now.access >= exchange->shared.caller.access);
}

void turns_tick(struct docker_server *server)
{
	for (struct exchange *exchange = server->exchanges; exchange; exchange = exchange->next) {
		if (exchange->is_ended || !exchange->pump)
			continue;
		if (keeps_its_rights(exchange))
			turns_queue(exchange);
		else
			exchange_cut_off(exchange);
	}
}
