/* What a task is told of names: DNS answers, resolv.conf and hosts. Pure. */
#pragma once

#include "agent/net/state.h"

/* Answers are kept this long at most, so a task is stopped no sooner after it has left them. */
#define NAME_TTL_S 1

enum query_outcome { QUERY_DROPPED, QUERY_ANSWERED, QUERY_FORWARDED };

/*
 * `reply` is the answer, or for a query that is to be forwarded, the one to give if no server answers.
 * `rotation` decides which address comes first.
 */
enum query_outcome names_answer(const struct net_state *state, const struct member *asker, struct bytes query,
				bool over_tcp, size_t rotation, struct buffer *reply);
/* Whether a reply, of at least a header, is one that another server might better. */
bool names_is_refusal(struct bytes reply);

/* `host_search` are the node's own search domains. */
char *names_resolv_conf(const struct task_network *network, const string_array *host_search);
char *names_hosts(const struct member *member, const char *hostname, uint32_t host_address);
