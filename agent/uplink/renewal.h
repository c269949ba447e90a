/* Keeps a node's certificate valid: over its session while it can, and with a join token once it has expired. */
#pragma once

#include "proto/wire/join.h"

struct renewal {
	struct tls *tls;
	struct identity *identity;
	const struct token *token; /* may be NULL */
	/* Called when `identity` has a new certificate, which the owner should write to disk. */
	void (*save)(void *owner);
	void *owner;

	uint64_t renewed_ms;
	bool is_asking;
	struct identity draft; /* receives the certificate during a rejoin */
	string_array addresses;
	void (*rejoined)(void *data, int code, const struct error *err);
	void *data;
};

bool renewal_has_expired(const struct renewal *renewal);
/* Asks for a new certificate if it is time. */
void renewal_step(struct renewal *renewal, struct rpc *session, uint64_t wanted_life_ms);
/* Joins again with the token, as the same node. Unless this fails, `rejoined` is called later from the loop. */
int renewal_rejoin(struct renewal *renewal, uv_loop_t *loop, const string_array *addresses,
		   struct node_description *description, void (*rejoined)(void *, int, const struct error *),
		   void *data, struct error *err);
