/* Writes the published ports' part of the router's nftables table. It does no I/O. */
#pragma once

#include "agent/net/rules.h"

/* Adds what has changed to the scripts. If `rules->is_written` is false, the table must have just been made. */
void port_rules_update(const struct rules *rules, struct net_state *state, struct scripts *ret);
