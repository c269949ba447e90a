/*
 * Keeps a name server running and informed while this node has a task on a network.
 *
 * The server is a process of its own, so names resolve while the agent is away. The agent makes its sockets, and both
 * hold them. So queries wait while a dead server is replaced, and a new agent passes the sockets of its predecessor's
 * server on to one of its own release without losing a query.
 */
#pragma once

#include <uv.h>

#include "agent/base/conditions.h"
#include "agent/net/dns/feed.h"
#include "agent/net/resolvers.h"
#include "agent/net/state.h"

struct name_server {
	uv_loop_t *loop;
	char *data_dir; /* NULL until it is opened, and the other functions then do nothing */
	const struct net_state *state;
	const struct resolvers *given;
	struct held_sockets *sockets; /* by task; those that all share are under 0 */
	id_array silent_routers;
	struct dns_child *child;
	bool may_be_running; /* ours, or one that an earlier agent left */
	uint64_t start_ms;   /* the next start is no sooner */
	struct conditions *conditions;
};

/*
 * Takes over the sockets of a running server. Call it before the loop runs, in the `paddock` program. If `given` lists
 * no servers, the host's are used. `given` and `state` must outlive it.
 */
void name_server_open(struct name_server *names, uv_loop_t *loop, const char *data_dir, const struct net_state *state,
		      const struct resolvers *given, struct conditions *conditions);
/* The server keeps running, unless no task needs it. */
void name_server_close(struct name_server *names);
/*
 * Starts, replaces or stops the server, and gives sockets to the tasks that lack them. `router` is the router's
 * namespace, or negative while that is not built.
 */
uint64_t name_server_step(struct name_server *names, int router);

/* Opens a task's sockets, so that its first query waits for an answer even if the server has yet to start. */
int name_server_add_task(struct name_server *names, const struct member *member, int router, struct error *err);
/* Call it when a task is withdrawn, or serves again. */
void name_server_change_task(struct name_server *names, const struct member *member);
void name_server_remove_task(struct name_server *names, uint64_t task);
/* `before` or `after` may be NULL. */
void name_server_change_endpoint(struct name_server *names, const struct endpoint *before,
				 const struct endpoint *after);
/* Tasks behind a silent router have a lower standing in answers (standing.h). */
void name_server_set_silent(struct name_server *names, uint32_t router, bool is_silent);
