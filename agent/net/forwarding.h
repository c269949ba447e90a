/*
 * The host's net.ipv4.ip_forward. If an agent turned it on, only containers' traffic may be forwarded, and the last
 * agent to finish turns it off. A file records that for the next agent, until the host restarts.
 */
#pragma once

#include "agent/net/layout.h"
#include "proto/base/error.h"

/* Whether forwarding is on because of an agent, or is about to be. If so, it is recorded in `directory`. */
bool forwarding_claim(const char *directory);
/* Whether the sysctls that the link needs are on. */
bool forwarding_is_on(const struct host_link *host_link);
int forwarding_turn_on(const struct host_link *host_link, struct error *err);
/* Gives up our claim. Returns whether FORWARDING_TABLE is to be deleted, since no agent needs it any longer. */
bool forwarding_release(const char *directory, const struct host_link *host_link);
