/* Connections between managers. Each dials every other, and sends only on what it dialled. */
#pragma once

#include "manager/server.h"

#define MANAGER_OUTDATED                                                                                               \
	"the cluster was restored or forced anew without this manager; to join again, empty its data directory"

/* Adds seed addresses, which are dialled while there is no leader, in case all the other managers have moved. */
void links_add_seeds(struct manager *manager, const string_array *addresses);
/* Dials whoever is missing. Links are kept open ahead of need, so that an election loses no first message. */
void links_tick(struct manager *manager);
/* The ready connection to a manager, or NULL. */
struct rpc *links_get(const struct manager *manager, uint64_t peer);
bool links_can_send(const struct manager *manager, uint64_t peer);

/* What a manager said in the hello of the present connection to it, or else of the last; NULL if there has been none.
 */
const struct release *links_release(const struct manager *manager, uint64_t peer);
/* The name of that release, or NULL. `id` may be this manager's own. */
const char *links_release_name(const struct manager *manager, uint64_t id);

/* For connections that other managers dial. */
int links_accept(struct manager *manager, struct rpc *rpc, struct error *err);
void links_lost(struct manager *manager, struct rpc *rpc);
/* The address that a manager gave in its hello. It is returned once for each connection, and is NULL after that. */
const char *links_take_new_address(struct manager *manager, uint64_t peer);
bool links_heard_within(const struct manager *manager, uint64_t peer, uint64_t ms);

call_handler handle_replicate;
