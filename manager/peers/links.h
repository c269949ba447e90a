/* Connections between managers. Each dials every other, and sends only on what it dialled. */
#pragma once

#include "manager/server.h"

#define MANAGER_OUTDATED                                                                                               \
	"the cluster was restored or forced anew without this manager; to join again, empty its data directory"

/* Addresses at which to look for the others while there is no leader, for when all have moved. */
void links_add_leads(struct manager *manager, const string_array *addresses);
/* Dials whoever is missing. Links are kept open ahead of need, so that an election loses no first message. */
void links_tick(struct manager *manager);
/* The ready connection to a manager, or NULL. */
struct rpc *links_get(const struct manager *manager, uint64_t peer);
bool links_can_send(const struct manager *manager, uint64_t peer);

/* For connections that other managers dial. */
int links_accept(struct manager *manager, struct rpc *rpc, struct error *err);
void links_lost(struct manager *manager, const struct rpc *rpc);
/* Where a manager said that it listens; once for each of its connections, and otherwise NULL. */
const char *links_take_claim(struct manager *manager, uint64_t peer);
bool links_heard_within(const struct manager *manager, uint64_t peer, uint64_t ms);

call_handler handle_replicate;
