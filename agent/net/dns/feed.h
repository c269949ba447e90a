/*
 * What passes between an agent and its name server: one message a packet, each with at most one descriptor.
 *
 * An agent starts a server from its own program, so both are of one release. Only FEED_SOCKET passes between releases,
 * when a server hands its sockets to the next agent.
 */
#pragma once

#include <unistd.h>

#include "proto/messages/endpoint.h"

/* The name that the `paddock` program is started under to be a name server. Its one argument is the data directory. */
#define NAME_SERVER_PROGRAM "paddock-dns"
/*
 * A server listens on a socket in the data directory, and lives for as long as that file does. It starts under the
 * second name, and replaces its predecessor by being renamed.
 */
#define NAME_SERVER_SOCKET "dns.sock"
#define NEXT_NAME_SERVER_SOCKET "dns.next"
/* The feed is also the server's standard error, so that the agent can log why a server failed. */
enum { SERVER_FD_LISTENER = STDIN_FILENO, SERVER_FD_FEED = STDERR_FILENO };
/* The server's reply to FEED_PING is this one byte. */
#define SERVER_IS_ALIVE '\0'

enum feed_kind {
	FEED_SOCKET = 1,    /* `id` is a task, or 0 for a socket that all tasks share */
	FEED_ENDPOINT,      /* one that is new or has changed */
	FEED_ENDPOINT_GONE, /* `id` is its key */
	FEED_TASK,
	FEED_TASK_GONE,
	FEED_SILENT_ROUTERS, /* the whole set */
	FEED_RESOLVER,       /* one server of --resolver */
	FEED_COMPLETE,       /* the server now knows all that the agent does */
	FEED_PING,
};

enum socket_role {
	ROLE_GATEWAY_UDP,  /* 169.254.0.53, in the router */
	ROLE_GATEWAY_TCP,  /* the same, and only shared */
	ROLE_LOOPBACK_UDP, /* 127.0.0.11, in a task's namespace */
	ROLE_LOOPBACK_TCP,
	LISTENING_ROLES,
	ROLE_INSIDE_UDP = LISTENING_ROLES, /* unbound, for forwarding from within a task's namespace */
	ROLE_INSIDE_TCP,
};

struct feed_message {
	uint32_t kind;
	uint64_t id;
	uint32_t role;
	struct endpoint *endpoint;
	struct task_network *network;
	id_array routers;
	struct bytes address; /* a union socket_address */
};
extern const struct schema feed_message_schema;

/* Sends a packed message, with `fd` unless that is negative. Returns 0 or -errno. */
int feed_send(int socket, struct bytes packed, int fd);
/* Returns 0, -EPIPE at the end, or another -errno. `*ret_fd` is -1 if no descriptor came. */
int feed_receive(int socket, struct feed_message *ret, int *ret_fd);
