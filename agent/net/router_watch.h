/*
 * Notices when someone else changes the router's links, addresses, routes or neighbours. It reads the kernel's
 * announcements of changes, so it costs nothing for what stays as it is.
 */
#pragma once

#include "agent/net/router.h"

int router_watch_open(struct router *router, struct error *err);
void router_watch_close(struct router *router);
/* Reads the announcements, and sets `router->is_damaged` if one of them calls for a rebuild. */
void router_watch_read(struct router *router);

/* Takes the changes from here to the end of the scope as our own. The kernel announces each before the call returns. */
#define OWN_CHANGES(router)                                                                                            \
	AUTO(router_watch_skip) __attribute__((unused)) struct router *changer_ = (router_watch_read(router), router)
void router_watch_skip(struct router *const *router);
