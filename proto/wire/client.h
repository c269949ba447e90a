/* A program's blocking calls to the manager on its own machine, or with a context to any. */
#pragma once

#include "proto/wire/rpc.h"

struct client {
	uv_loop_t *loop;
	string_array sockets; /* tried in turn; with `tls`, they are HOST:PORT */
	size_t next_socket;
	struct rpc *rpc;
	struct tls *tls;
	int close_code;
	struct error close_reason;
};

struct client_call {
	enum method method;
	const void *body;
	bool stale;
	uint64_t search_ms;   /* for a manager and a leader */
	uint64_t deadline_ms; /* monotonic; for the whole call, or 0 */
	bool is_long;         /* its reply may take any time, and items show that it is alive */
	bool has_fallback;    /* the caller copes with a manager that is too old, so the refusal need name nobody */
	void (*on_item)(void *data, void *item);
	void (*on_retry)(void *data); /* items will begin again */
	void *data;
};

/*
 * If the connection breaks, sends the call again under the same id, so that a change takes effect once.
 * -EAGAIN is no manager or no quorum, and -ETIMEDOUT a long call's deadline.
 * -EPROTONOSUPPORT is a manager that is too old for the method or the body, which are then not sent.
 * `reply` may be NULL.
 */
int client_call(struct client *client, const struct client_call *call, void *reply, struct error *err);
/* Makes the client speak as the context in that file, to its managers unless `sockets` names others. */
int client_use_context(struct client *client, const char *path, struct error *err);
void client_close(struct client *client);

/* Where `paddock dev` keeps its cluster, or a link to it, for this user. NULL if that is not safe to use. */
char *dev_directory(bool create);
/* The sockets of the installed manager and of a running `paddock dev`. */
void client_default_sockets(string_array *ret);
