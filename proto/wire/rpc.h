/* Calls in both directions over one stream. Roles are checked, and bodies decoded, by the method table. */
#pragma once

#include "proto/wire/call.h"
#include "proto/wire/stream.h"

struct rpc;

struct rpc_events {
	/* Both sides have said hello. An error refuses the peer with that sentence. May be NULL. */
	int (*on_ready)(void *owner, struct rpc *rpc, struct error *err);
	/* May be NULL, which refuses all calls. */
	void (*on_call)(void *owner, struct call *call);
	/* Comes once, from the loop, after every open request has had its reply. */
	void (*on_close)(void *owner, struct rpc *rpc, int code, const char *reason);
};

/* A call that we make. Objects passed to the callbacks are borrowed, though their members may be taken. */
struct request {
	enum method method;
	const void *body;
	uint64_t once;
	uint64_t timeout_ms;
	bool stale;
	void (*on_item)(void *data, void *item);
	void (*on_reply)(void *data, int code, const char *message, void *reply);
	void *data;
};

/* `own_address` is a manager's, or NULL. Calls may be made at once; they wait for the handshake. */
struct rpc *rpc_dial(uv_loop_t *loop, const char *address, const struct tls *tls, const char *own_address,
		     const struct rpc_events *events, void *owner);
struct rpc *rpc_over_unix(uv_loop_t *loop, int fd, const struct rpc_events *events, void *owner);
struct rpc *rpc_accept(uv_stream_t *listener, const struct tls *tls, const struct rpc_events *events, void *owner);

void rpc_request(struct rpc *rpc, const struct request *request);
void rpc_notify(struct rpc *rpc, enum method method, const void *body);
/* Tells the peer why, and closes. */
void rpc_refuse(struct rpc *rpc, int code, const char *reason);

bool rpc_is_ready(const struct rpc *rpc);
const struct principal *rpc_peer(const struct rpc *rpc);
/* Known once the connection is ready. */
const struct release *rpc_peer_release(const struct rpc *rpc);
/* Where the manager that dialled us listens, or NULL. */
const char *rpc_peer_address(const struct rpc *rpc);
struct stream *rpc_stream(struct rpc *rpc);

/* The connection that a call came by. NULL if that has closed, or if the call came by another transport. */
struct rpc *rpc_of_call(const struct call *call);
