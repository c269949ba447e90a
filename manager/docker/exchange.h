/*
 * One request to Docker's API, and its answer.
 *
 * A handler runs once the caller has been admitted and the read barrier has passed, so it reads `manager->state`
 * directly. It changes things only through docker_call. It must end the exchange, now or in a later callback, in one of
 * these ways:
 *
 *   docker_reply, docker_reply_id, docker_fail, docker_refuse    a whole answer
 *   docker_list, docker_list_by_steps                            an array of any length
 *   docker_stream, then docker_end or docker_fail                an answer that goes on
 *
 * An exchange must not be used after that. The server itself ends a stream whose client has gone, stalled or lost its
 * rights. No callback runs after the end but `free_data`, which runs from the loop, and never within the call that ends
 * it.
 */
#pragma once

#include <jansson.h>

#include "manager/docker/cache.h"
#include "manager/docker/caller.h"
#include "manager/docker/filters.h"
#include "proto/http/server.h"
#include "store/state/ownership.h"

#define DOCKER_API_VERSION "1.44"
#define DOCKER_OLDEST_API_VERSION "1.24"

struct docker_exchange;
typedef void docker_handler(struct docker_exchange *exchange);

struct docker_exchange {
	struct manager *manager;
	struct json_cache *cache;
	struct http_request *http; /* for http_method and http_header */
	struct docker_caller caller;
	unsigned api_minor; /* 44 for /v1.44, and for a path without a version */
	char *name;         /* what the `*` of the route's path stood for, or NULL */
	int kind;           /* from the route: DOCUMENT_SECRET or DOCUMENT_CONFIG, for a handler that serves both */
	json_t *body;       /* an object, which is empty if no body was sent */
	struct buffer out;  /* the answer is written here, with emit.h */
	/* The handler's own state, for its callbacks. */
	void *data;
	void (*free_data)(void *data);
};

/* A query argument, or NULL if it is absent or empty. */
const char *docker_argument(const struct docker_exchange *exchange, const char *name);
/* As in Docker, all but "", "0", "no", "false" and "none" is true. */
bool docker_flag(const struct docker_exchange *exchange, const char *name);
/* Reads a time such as `since`, given as SECONDS[.FRACTION] since 1970. It gives 0 if there is none. */
int docker_time_argument(const struct docker_exchange *exchange, const char *name, uint64_t *ret_ns, struct error *err);
/* Docker's words for an update whose version is stale. They go with status 500, and clients retry on them. */
#define DOCKER_OUT_OF_SEQUENCE "rpc error: code = Unknown desc = update out of sequence"

/* Refuses, and returns true, unless `?version=`, which every update must have, is `index`. */
bool docker_is_stale(struct docker_exchange *exchange, uint64_t index);
/* Reads `?filters=` into the exchange's `data`, as filters_parse does. If that fails, it refuses and returns NULL. */
const filter_array *docker_filters(struct docker_exchange *exchange, const char *known);

/* Sends `out` as JSON. It may be empty. */
void docker_reply(struct docker_exchange *exchange, unsigned status);
void docker_reply_as(struct docker_exchange *exchange, unsigned status, const char *content_type);
/* Sends 201 and {KEY: ID}. */
void docker_reply_id(struct docker_exchange *exchange, const char *key, uint64_t id);
/* Drops `out`, and sends {"message": ...}. A stream that has begun is cut off instead. */
void docker_fail(struct docker_exchange *exchange, unsigned status, const char *format, ...) PRINTF_LIKE(3, 4);
/* The same for -errno: EINVAL is 400, EACCES 403, ENOENT 404, EEXIST 409, ENOSYS 501, EAGAIN 503, and the rest 500. */
void docker_refuse(struct docker_exchange *exchange, int code, const char *message);
/* If `code` is an error, refuses with it and returns true. */
bool docker_failed(struct docker_exchange *exchange, int code, const struct error *err);
/* The same for a look-up of the exchange's `name`, with Docker's words for one that is not found. */
bool docker_lookup_failed(struct docker_exchange *exchange, const char *kind, int code, const struct error *err);
/* If the caller has less than `needed`, refuses with what it would take, and returns true. */
bool docker_denied(struct docker_exchange *exchange, enum docker_access needed);
/* Records in the audit trail that the caller is being shown the join tokens. */
void docker_audit_tokens(struct docker_exchange *exchange);
/* The team that confines the caller, or NULL. A handler that reads the state shows only what is that team's. */
const struct team *docker_team(const struct docker_exchange *exchange);

/*
 * Answers with an array, a slice at a time and only as fast as the client reads. `emit` adds the item with that id to
 * `out`, or nothing if it is gone or filtered out; it must not end the exchange. This takes over `ids`.
 */
typedef void docker_item_emitter(struct docker_exchange *exchange, uint64_t id);
void docker_list(struct docker_exchange *exchange, id_array *ids, docker_item_emitter *emit);
/* The same for an array within an object. `out` holds what comes before the array, and `tail` what comes after it. */
void docker_list_within(struct docker_exchange *exchange, id_array *ids, docker_item_emitter *emit, const char *tail);
/* The same without a list of ids. `step` adds at most one item to `out`, and returns false once there are no more. */
typedef bool docker_list_step(struct docker_exchange *exchange);
void docker_list_by_steps(struct docker_exchange *exchange, docker_list_step *step);
/* Runs `next` at a later turn, for work that is too long for one. It does not run if the client has gone by then. */
void docker_continue(struct docker_exchange *exchange, docker_handler *next);

/*
 * Begins an answer of status 200 that goes on. `pump` adds to `out`, which is sent when it returns. It runs soon after
 * this, at every tick, and after docker_wake, but only while the client keeps up and no docker_call is under way. So a
 * handler that produces only in `pump`, or in a call that `pump` made, needs no other back-pressure. Each run should be
 * short.
 */
void docker_stream(struct docker_exchange *exchange, const char *content_type, docker_handler *pump);
/* Call it before a stream that may never end. If the caller has too many of those, it refuses, and returns true. */
bool docker_refuses_follower(struct docker_exchange *exchange);
/* Has `pump` run again without waiting for a tick. */
void docker_wake(struct docker_exchange *exchange);
/* Sends what is left in `out`, and ends the stream. */
void docker_end(struct docker_exchange *exchange);

/* A call through api_handle, with the caller's role. Items and replies are borrowed. */
struct docker_call {
	enum method method;
	const void *request; /* is copied; NULL if the method takes none */
	/* May be NULL. It must not end the exchange. */
	void (*on_item)(struct docker_exchange *exchange, const void *item);
	void (*on_reply)(struct docker_exchange *exchange, const void *reply);
	/* If this is NULL, a failure goes to docker_refuse. */
	void (*on_failure)(struct docker_exchange *exchange, int code, const char *message);
};
/* The callbacks may run before this returns. They may make further calls. In a stream, `out` is sent after the last. */
void docker_call(struct docker_exchange *exchange, const struct docker_call *call);
/* The id of the one object that a deploy was about. Its stack may have changed teams first. */
uint64_t docker_changed_id(const struct outcome *outcome);
/* For `on_reply`: these answer with no body, and with status 200 or 204. */
void docker_reply_ok(struct docker_exchange *exchange, const void *reply);
void docker_reply_no_content(struct docker_exchange *exchange, const void *reply);
/* For `on_failure` of an update with `if_index`, whose conflict means that the version was stale after all. */
void docker_refuse_update(struct docker_exchange *exchange, int code, const char *message);
/* For `on_failure`: Docker refuses to remove what is in use with status 400. */
void docker_refuse_removal(struct docker_exchange *exchange, int code, const char *message);
