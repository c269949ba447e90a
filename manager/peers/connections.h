/* The connections that a manager accepts: how many there may be, what they may cost, and whose must end. */
#pragma once

#include "manager/server.h"

/* Each of these three is told of every accepted connection, in this order. */
void connections_add(struct manager *manager, struct rpc *rpc);
int connections_admit(struct manager *manager, struct rpc *rpc, struct error *err);
void connections_lost(struct manager *manager, const struct rpc *rpc);

/* Ends a call and its connection, and returns true, if it may last long and its user has too many of its kind. */
bool connections_turn_away(struct manager *manager, struct call *call);

/*
 * Closes the connections of revoked contexts and of a retired CA, and the one with the most unread output if all
 * together have too much.
 */
void connections_recheck(struct manager *manager);

bool principal_is_context(const struct principal *principal);
/* The enum role in the certificate of a context with that enum context_role. */
int context_certified_role(int role);
int connections_check_context(const struct manager *manager, const struct principal *caller, struct error *err);
