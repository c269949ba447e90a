/* What the files that serve and answer exchanges share. The handlers of routes see only exchange.h. */
#pragma once

#include "manager/docker/connections.h"
#include "manager/docker/exchange.h"

#define JSON_TYPE "application/json"
/* The headers of every answer, for an array of names and values. */
#define DOCKER_HEADERS                                                                                                 \
	"Api-Version", DOCKER_API_VERSION, "Ostype", "linux", "Docker-Experimental", "false", "Swarm",                 \
		"active/manager", "Server", ("Paddock/" PADDOCK_VERSION " (linux)")

struct docker_server {
	struct manager *manager;
	struct http_server *http;
	struct docker_connections connections;
	struct json_cache cache;
	struct exchange *exchanges;
	struct exchange *queue; /* those that wait for a turn */
	uv_idle_t runner;       /* active while there are any, unless `rest` is */
	uv_timer_t rest;
};

struct exchange {
	struct docker_exchange shared;
	struct docker_server *server;
	struct docker_connection *connection;
	const struct docker_route *route;
	docker_handler *begin; /* runs at its next turn, once */
	docker_handler *pump;  /* runs at each later turn */
	unsigned waits; /* the read barriers and calls that are under way; it is not freed or pumped until they end */
	bool is_streaming, is_ended, is_queued;
	bool is_audited; /* a call of its own has failed, and has been recorded if that is due */
	struct {
		id_array ids;
		size_t done;
		docker_item_emitter *emit;
		docker_list_step *step; /* NULL unless it is a listing */
		const char *tail;
	} list;
	struct exchange *prev, *next;
	struct exchange *prev_in_queue, *next_in_queue;
};

static inline struct exchange *exchange_of(struct docker_exchange *shared)
{
	return (struct exchange *)shared;
}

/* turns.c: exchanges take turns, within a share of each iteration of the loop. One that has ended is freed at its turn.
 */
void turns_init(struct docker_server *server);
struct exchange *turns_add(struct docker_server *server, struct http_request *request);
void turns_queue(struct exchange *exchange);
void turns_tick(struct docker_server *server);

/* auditing.c. What an exchange changes is recorded by its calls, and this adds what is refused before them. */
struct call_source exchange_source(const struct exchange *exchange);
void exchange_audit_failure(const struct exchange *exchange, unsigned status, const char *message);

/* calls.c */
struct principal exchange_principal(const struct exchange *exchange);

/* exchange.c */
void exchange_begin_stream(struct exchange *exchange, const char *content_type);
void exchange_flush(struct exchange *exchange);
/* Ends the exchange by closing its connection, with no answer. */
void exchange_cut_off(struct exchange *exchange);
