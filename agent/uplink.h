/* The agent's session with one manager, and the search for the next when that one fails. */
#pragma once

#include "agent/task/runner.h"
#include "proto/wire/rpc.h"

struct uplink {
	struct runner *runner;
	const struct tls *tls;
	const string_array *first_addresses; /* tried before those that were learnt */
	struct node_description *description;
	bool address_is_given;

	uv_timer_t timer; /* the next heartbeat, or the next attempt */
	struct rpc *rpc;
	char *address;
	size_t attempts;
	bool in_session, is_fed, awaits_heartbeat;
	bool was_removed;
	struct cluster_settings settings;
	string_array complaints;
};

/* The members up to `address_is_given` must be set. */
void uplink_start(struct uplink *uplink);
/* Sends the statuses that have changed. */
void uplink_step(struct uplink *uplink);
