/* A byte stream on libuv: TLS over TCP, or a Unix socket. */
#pragma once

#include <uv.h>

#include "proto/wire/call.h"
#include "proto/wire/tls.h"

struct stream;

struct stream_events {
	/* Called once the peer is known, and never from within a stream function. */
	void (*on_open)(void *owner, const struct principal *peer);
	void (*on_data)(void *owner, struct bytes data);
	/* Called once, last, and never from within a stream function. The stream is then freed. */
	void (*on_close)(void *owner, int code, const char *reason);
	/* May be NULL. Called when output that had to wait has all been sent. */
	void (*on_drained)(void *owner);
};

struct stream *stream_new(uv_loop_t *loop, const struct stream_events *events, void *owner);
/* Call one of these three on a new stream. Failures are reported through on_close. */
void stream_dial(struct stream *stream, const char *address, const struct tls *tls);
void stream_accept(struct stream *stream, uv_stream_t *listener, const struct tls *tls);
void stream_adopt_unix(struct stream *stream, int fd);

/* Output waits here for a flush, which does nothing until the stream is open. */
struct buffer *stream_output(struct stream *stream);
void stream_flush(struct stream *stream);
size_t stream_backlog(const struct stream *stream);

/* Stops or resumes reading, for back-pressure. What has been read already still comes to on_data. */
void stream_pause(struct stream *stream, bool pauses);
/* How long a TCP peer may leave our output unread or unacknowledged. At first it is a few seconds. */
void stream_set_patience(struct stream *stream, unsigned ms);

/* Closes the stream after `ms`, unless this is called again before then. 0 removes the deadline. */
void stream_set_deadline(struct stream *stream, uint64_t ms);
void stream_close(struct stream *stream, int code, const char *reason);
/* Closes once the peer has read what we wrote; a plain close may reset the connection and lose it. */
void stream_finish(struct stream *stream, int code, const char *reason);
bool stream_is_closing(const struct stream *stream);
/* Whether the connection ended before this side chose to close it, as it does when the peer's process dies. */
bool stream_was_cut(const struct stream *stream);

bool stream_is_tcp(const struct stream *stream);
char *stream_local_host(const struct stream *stream);
/* The peer's host or user. Ask as soon as the stream is accepted, since a peer that has gone has no address. */
struct call_source stream_source(const struct stream *stream);
/* NULL on a Unix socket, or if accepting failed. */
SSL *stream_session(const struct stream *stream);
EVP_PKEY *stream_peer_key(const struct stream *stream);
