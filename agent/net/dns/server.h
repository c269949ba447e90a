/* The tasks' name server: reads queries from the sockets that the agent made, and answers or forwards them. */
#pragma once

#include "agent/net/dns/feed.h"
#include "agent/net/dns/forwarder.h"
#include "agent/net/dns/name_table.h"

struct dns_server {
	struct name_table table;
	struct forwarder forwarder;
	struct client *clients;
	struct client_address *addresses;
	struct listener *shared[LISTENING_ROLES];
	size_t connections, most_connections;
	bool is_listening;
};

/* It uses about `most_descriptors` for connections and look-ups. */
void dns_server_init(struct dns_server *server, uv_loop_t *loop, size_t most_descriptors);
/* Takes ownership of `fd`, which is -1 if the message came without one. */
void dns_server_apply(struct dns_server *server, const struct feed_message *message, int fd);
/* Stops taking new queries and connections. Those under way are finished. */
void dns_server_retire(struct dns_server *server);
bool dns_server_is_idle(const struct dns_server *server);
/* Sends every listening socket over `socket`, and goes on using them. */
void dns_server_hand_over(const struct dns_server *server, int socket);
