/* Writes the nftables rules of published ports: the host's table, and the ports' part of the router's. It does no I/O.
 */
#pragma once

#include "agent/net/rules.h"

/* Adds what has changed to the scripts. If `rules->is_written` is false, the router's table must have just been made.
 */
void port_rules_update(const struct rules *rules, struct net_state *state, struct scripts *ret);
