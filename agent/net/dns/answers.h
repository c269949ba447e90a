/* Parses a task's DNS query and writes the reply. It does no I/O. */
#pragma once

#include "agent/net/dns/name_table.h"

/* How long clients may cache an answer. A task is stopped no sooner than this after it has left the answers. */
#define NAME_TTL_S 1
/* 127.0.0.11, where programs that were set up for Docker expect a name server. */
#define LOOPBACK_DNS_ADDRESS UINT32_C(0x7f00000b)
enum { DNS_PORT = 53, DNS_HEADER_SIZE = 12, LARGEST_QUERY = 4096, LARGEST_DNS_MESSAGE = 65535 };

enum query_outcome { QUERY_DROPPED, QUERY_ANSWERED, QUERY_FORWARDED };

struct query {
	struct bytes message;
	const struct asker *asker;
	bool over_tcp;
	bool may_forward; /* if not, a name outside the cluster does not exist */
	size_t rotation;  /* decides which address comes first */
};

/* If the query is to be forwarded, `reply` is the answer to give when no server responds. */
enum query_outcome query_answer(const struct name_table *table, const struct query *query, struct buffer *reply);
/* Whether a message is a reply with the query's id. */
bool reply_matches(struct bytes reply, struct bytes query);
/* Whether a reply that matches is a failure that another server might not give. */
bool reply_is_refusal(struct bytes reply);
