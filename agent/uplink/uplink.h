/* A node's session with one manager, and the search for the next when that one fails. */
#pragma once

#include "agent/uplink/renewal.h"
#include "proto/messages/messages.h"
#include "proto/messages/verification.h"
#include "proto/messages/views.h"
#include "proto/wire/rpc.h"

struct uplink_events {
	/* Returns false if they are older than some that were seen. It may take over their members. */
	bool (*assign)(void *owner, struct assignments *assignments);
	/* Adds the statuses that were not reported yet, or all of them. */
	void (*report)(void *owner, bool all, struct node_report *report);
	int (*read_log)(void *owner, const struct log_request *request, struct log_chunk *ret, struct error *err);
	int (*verify)(void *owner, uint64_t task, struct verification *ret, struct error *err);
	/* The node is no longer part of the cluster, and the uplink has stopped. */
	void (*removed)(void *owner);
	/* Whether a task that the cluster does not know has yet to end. May be NULL. */
	bool (*has_unknown_tasks)(void *owner);
	/* Takes the call. May be NULL. */
	void (*exec)(void *owner, struct call *call);
	/* May be NULL, on a node that keeps no data. */
	int (*erase_volume)(void *owner, const char *name, struct error *err);
	/* Of all tasks together, and of each. Both may be NULL, on a node that measures nothing. */
	struct resources (*total_usage)(void *owner);
	void (*task_usage)(void *owner, usage_reading_array *ret);
};

struct uplink {
	uv_loop_t *loop;
	const struct uplink_events *events;
	void *owner;
	struct renewal renewal;
	const string_array *first_addresses, *learnt_addresses;
	struct node_description *description;
	bool address_is_given;
	uint64_t epoch;            /* the newest seen; older managers are not spoken to */
	bool is_quiet;             /* about connections that come and go */
	unsigned *free_dial_slots; /* for uplinks that share a CPU: how many more may be dialling. May be NULL */

	uv_timer_t timer; /* the next heartbeat, or the next attempt */
	struct rpc *rpc;
	char *address;
	size_t attempts;
	bool holds_dial_slot, in_session, has_assignments, awaits_heartbeat, owes_all_clear;
	struct cluster_settings settings;
	string_array warnings;
};

/* The members up to `free_dial_slots` must be set. */
void uplink_start(struct uplink *uplink);
/* Sends the statuses that have changed. */
void uplink_step(struct uplink *uplink);
/* Sends the description again. */
void uplink_describe(struct uplink *uplink);
