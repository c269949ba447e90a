/* The connections to Docker's API: whose each is, and how many there may be. */
#pragma once

#include "manager/docker/caller.h"

enum { MOST_DOCKER_CONNECTIONS = 4096 };

struct docker_connection {
	uint64_t fd;
	struct docker_caller caller;
	bool is_open, is_counted;
	bool is_following; /* its answer may go on for ever */
	/* A closed connection counts until its exchanges end, so that a client cannot pass its limit by hanging up. */
	unsigned exchanges;
	uint64_t idle_since_ms;
	UT_hash_handle hh;
	struct docker_connection *prev, *next; /* among those that are counted */
};

struct docker_connections {
	struct docker_connection *open; /* by descriptor */
	struct docker_connection *counted;
};

/* Makes room by ending an idle connection of the same caller if need be, and fails if there is none. */
int docker_connections_add(struct docker_connections *all, int fd, const struct docker_caller *caller, uint64_t now_ms,
			   struct error *err);
/* Notes that a connection's answer may go on for ever, or fails if too few would be left for other requests. */
int docker_connections_follow(struct docker_connections *all, struct docker_connection *connection, struct error *err);
struct docker_connection *docker_connections_find(const struct docker_connections *all, int fd);
void docker_connections_closing(struct docker_connections *all, int fd);
/* Notes the end of one of its exchanges. */
void docker_connections_release(struct docker_connections *all, struct docker_connection *connection, uint64_t now_ms);
