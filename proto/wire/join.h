/* Joining a cluster with a token, for managers and agents alike. */
#pragma once

#include "proto/model/messages.h"
#include "proto/wire/rpc.h"

#define NEEDS_TOKEN "--join needs a token: give --token, --token-file or PADDOCK_TOKEN"

/*
 * Runs the loop until a manager accepts or refuses `request`, trying `addresses` in turn. Completes the draft
 * `identity`, which the caller commits. An agent's description without an address gets the one it is seen from.
 */
int join_cluster(uv_loop_t *loop, const string_array *addresses, const struct token *token,
		 struct join_request *request, struct identity *identity, struct error *err);
