/* The agent daemon. */
#pragma once

#include "agent/net/resolvers.h"
#include "agent/node/discover.h"
#include "proto/wire/token.h"

struct agent_options {
	const char *data_dir;
	const char *name;
	bool name_was_given;
	const char *advertise; /* may be NULL */
	string_array join;
	const struct token *token;
	label_array labels;
	struct offer offer;
	bool only_stop_tasks;
	offered_resource_array resources;
	string_array devices;       /* RESOURCE=MATCH */
	const char *metrics;        /* may be NULL */
	struct resolvers resolvers; /* in place of the host's */
	void (*on_ready)(void);     /* called once it has adopted its tasks; may be NULL */
};

/* Returns when told to stop, which leaves the tasks running, or once the node is removed and they are gone. */
int agent_run(const struct agent_options *options, struct error *err);
