/* Questions about a published port that concern the whole cluster. */
#pragma once

#include "store/state/state.h"

/* Returns the manager on whose own address and port this port of the spec would open, or NULL. */
const struct manager_record *ports_manager_in_way(const struct state *state, const struct service_spec *spec,
						  const struct port *port);
/*
 * Whether the port's number is also published on another address, with one of the two in ingress mode. An agent of
 * release 1.0.0 would mix up their traffic.
 */
bool ports_is_told_apart_by_address(const struct state *state, const struct port *port);
