/* Passes queries for names outside the cluster on to other servers, each query from a socket of its own. */
#pragma once

#include <uv.h>

#include "agent/net/resolvers.h"
#include "proto/base/table.h"
#include "proto/messages/endpoint.h"

struct forwarder {
	uv_loop_t *loop;
	struct resolvers given; /* from --resolver */
	struct resolvers hosts; /* from /etc/resolv.conf */
	uint64_t hosts_expire_ms;
	size_t sockets, most_sockets;
	struct share *shares;
};

/* One task's part of the forwarder. */
struct share {
	struct forwarder *forwarder;
	const struct task_network *network;
	struct resolvers own; /* from its service's `dns` */
	bool is_sealed;
	struct lookup *lookups, *waiting; /* the oldest first; those that wait do so for a socket of `inside` */
	size_t count;
	ARRAY(int) inside[2]; /* idle sockets in the task's namespace: UDP, then TCP */
	struct share *prev, *next;
};

struct lookup_request {
	struct bytes query, failure; /* `failure` is the reply if no server gives one */
	bool over_tcp;
	/* It is called once, and never from within `lookup_start`. */
	void (*done)(const struct lookup_request *request, struct bytes reply);
	void *owner;
	struct sockaddr_in from;
};

/* `network` must outlive the share. */
void share_open(struct share *share, struct forwarder *forwarder, const struct task_network *network, bool is_sealed);
/* Ends its look-ups without calling them done. */
void share_close(struct share *share);
/* Takes ownership of a socket that the agent made in the task's namespace. */
void share_add_inside_socket(struct share *share, int fd, bool is_stream);
bool share_may_forward(const struct share *share);
/* Whether one of the task's `dns` servers is on its own loopback or networks, where the host cannot reach it. */
bool network_has_inside_server(const struct task_network *network);

/* Copies the request. Returns false if the task has too many look-ups under way. */
bool lookup_start(struct share *share, const struct lookup_request *request);
/* Ends the look-ups of one owner without calling them done. */
void lookups_cancel(struct share *share, const void *owner);
