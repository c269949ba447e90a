/* The tasks' name server. It listens in the router's namespace, and forwards from the host's. */
#pragma once

#include <uv.h>

#include "agent/net/name_index.h"
#include "agent/net/resolvers.h"
#include "agent/net/state.h"

struct dns;

/* Starts the server. If `given` lists no servers, the host's are used. `given` and `state` must outlive it. */
int dns_open(uv_loop_t *loop, int namespace, const struct net_state *state, const struct name_index *names,
	     const struct resolvers *given, struct dns **ret, struct error *err);
/* Does nothing if `dns` is NULL. */
void dns_close(struct dns *dns);
