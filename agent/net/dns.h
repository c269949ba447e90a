/* The tasks' name server. It listens in the router's namespace, and forwards from the host's. */
#pragma once

#include <uv.h>

#include "agent/net/resolvers.h"
#include "agent/net/state.h"

struct dns;

/* With no servers in `given`, the host's are used. Both it and the view must outlive the server. */
int dns_open(uv_loop_t *loop, int namespace, const struct net_state *state, const struct resolvers *given,
	     struct dns **ret, struct error *err);
/* Takes NULL. */
void dns_close(struct dns *dns);
