/*
 * An HTTP/1.1 server on a libuv loop, without threads. A process may have several.
 *
 * The owner answers each request in one of three ways, at once or later:
 *
 *   http_reply                                  a whole body
 *   http_stream, http_write..., http_end        a body in pieces
 *   http_upgrade, http_end                      another protocol on the same connection (status 101)
 *
 * A request stays valid until http_reply or http_end, even if its client has gone or its server has stopped.
 */
#pragma once

#include <uv.h>

#include "proto/base/buffer.h"
#include "proto/base/error.h"

enum { HTTP_OK = 200, HTTP_NOT_FOUND = 404, HTTP_METHOD_NOT_ALLOWED = 405, HTTP_UNAVAILABLE = 503 };

struct http_server;
struct http_request;

struct http_options {
	unsigned most_connections;
	unsigned idle_s;     /* a connection is closed after this long without progress, unless it waits for us */
	size_t largest_body; /* a larger request is refused without reaching the owner */
	/* Called from the loop, once the whole request has been read. */
	void (*on_request)(void *owner, struct http_request *request);
	void *owner;
};

/* Takes over `listener`, a listening TCP or Unix socket. */
int http_server_start(uv_loop_t *loop, int listener, const struct http_options *options, struct http_server **ret,
		      struct error *err);
/* Closes the listener and every connection. It must not be called from one of this server's callbacks. */
void http_server_stop(struct http_server *server);

const char *http_method(const struct http_request *request);
/* The path is decoded, and comes without the query. */
const char *http_path(const struct http_request *request);
struct bytes http_body(const struct http_request *request);
/* These two return NULL if there is no such header or query argument, or if the client has gone. */
const char *http_header(const struct http_request *request, const char *name);
const char *http_argument(const struct http_request *request, const char *name);
/* Whether the client has hung up or was cut off. What is sent to it after that is dropped. */
bool http_is_gone(const struct http_request *request);

/* `headers` holds names and values in turn, up to a NULL, and may itself be NULL. This takes over `body`. */
void http_reply(struct http_request *request, unsigned status, const char *const *headers, struct bytes body);

void http_stream(struct http_request *request, unsigned status, const char *const *headers);
/* Copies `data`. A writer applies back-pressure by pausing while http_backlog is large. */
void http_write(struct http_request *request, struct bytes data);
/* The number of bytes written that the socket has not taken yet. */
size_t http_backlog(const struct http_request *request);

/*
 * Receives the connection's socket, which it must close, and the bytes that the client sent after its request. If the
 * client went away first, `fd` is -1. It is called exactly once, and http_end must follow when the socket is done with.
 */
typedef void http_upgraded(void *data, struct http_request *request, int fd, struct bytes early);
void http_upgrade(struct http_request *request, const char *protocol, http_upgraded *on_upgraded, void *data);

/* Ends a stream once all of it is sent, or an upgraded connection. A request with no answer is cut off. */
void http_end(struct http_request *request);
/* Cuts the client off, so that it cannot take a partial body for a whole one. The request must still be ended. */
void http_disconnect(struct http_request *request);
