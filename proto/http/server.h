/*
 * An HTTP/1.1 server on a libuv loop, without threads. A process may have several.
 *
 * The owner answers each request in one of two ways, at once or later:
 *
 *   http_reply                                  a whole body
 *   http_stream, http_write..., http_end        a body in pieces
 *
 * A request stays valid until http_reply or http_end, even if its client has gone or its server has stopped.
 */
#pragma once

#include <uv.h>

#include "proto/base/buffer.h"
#include "proto/base/error.h"

enum {
	HTTP_OK = 200,
	HTTP_CREATED = 201,
	HTTP_NO_CONTENT = 204,
	HTTP_BAD_REQUEST = 400,
	HTTP_UNAUTHORIZED = 401,
	HTTP_FORBIDDEN = 403,
	HTTP_NOT_FOUND = 404,
	HTTP_METHOD_NOT_ALLOWED = 405,
	HTTP_CONFLICT = 409,
	HTTP_TOO_LARGE = 413,
	HTTP_SERVER_ERROR = 500,
	HTTP_NOT_IMPLEMENTED = 501,
	HTTP_UNAVAILABLE = 503,
};

struct http_server;
struct http_request;

struct http_options {
	unsigned most_connections;
	unsigned idle_s;     /* a connection is closed after this long without progress, unless it waits for us */
	size_t largest_body; /* a larger request is refused without reaching the owner */
	/* Called from the loop, once the whole request has been read. */
	void (*on_request)(void *owner, struct http_request *request);
	void *owner;
	/* May be NULL. Says from the headers how large a body the owner wants. A larger one is read and dropped. */
	size_t (*body_room)(void *owner, const struct http_request *request);
	/* May be NULL. Called just before a connection's socket is closed. */
	void (*on_closing)(void *owner, int fd);
};

/* Takes over `listener`, a listening TCP or Unix socket. With -1, connections come only from http_server_adopt. */
int http_server_start(uv_loop_t *loop, int listener, const struct http_options *options, struct http_server **ret,
		      struct error *err);
/* Takes over a connected socket. If that fails, the socket is closed, perhaps without a call of `on_closing`. */
bool http_server_adopt(struct http_server *server, int fd);
/* Closes the listener and every connection. It must not be called from one of this server's callbacks. */
void http_server_stop(struct http_server *server);

const char *http_method(const struct http_request *request);
/* The path is decoded, and comes without the query. */
const char *http_path(const struct http_request *request);
struct bytes http_body(const struct http_request *request);
bool http_body_was_dropped(const struct http_request *request);
/* The connection's socket, to tell connections apart by. It is not valid once the client has gone. */
int http_socket(const struct http_request *request);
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
/* Until the request is ended, calls `notify` when the backlog empties or the client goes. That must not call us. */
void http_watch(struct http_request *request, void (*notify)(void *data), void *data);

/* Ends a stream once all of it is sent. A request with no answer is cut off. */
void http_end(struct http_request *request);
/* Cuts the client off, so that it cannot take a partial body for a whole one. The request must still be ended. */
void http_disconnect(struct http_request *request);
