/* Name resolution for tasks: DNS answers, resolv.conf and hosts. It does no I/O. */
#pragma once

#include "agent/net/name_index.h"
#include "agent/net/state.h"

/* How long clients may cache an answer. A task is stopped no sooner than this after it has left the answers. */
#define NAME_TTL_S 1

enum query_outcome { QUERY_DROPPED, QUERY_ANSWERED, QUERY_FORWARDED };

/*
 * Answers a query from a task. If the query is to be forwarded, `reply` is the answer to give when no server responds.
 * `rotation` decides which address comes first.
 */
enum query_outcome names_answer(const struct name_index *index, const struct member *asker, struct bytes query,
				bool over_tcp, size_t rotation, struct buffer *reply);
/* Whether a reply is a failure that another server might not give. It must be at least as long as a header. */
bool names_is_refusal(struct bytes reply);

/* `host_search` are the node's own search domains. */
char *names_resolv_conf(const struct task_network *network, const string_array *host_search);
char *names_hosts(const struct member *member, const char *hostname, uint32_t host_address);
