/*
 * Sends tasks' output to journald or syslog. It reads the log files that the shims write in any case, so a receiver
 * that is slow or dead holds up no task, and gets what it missed when it returns.
 */
#pragma once

#include "agent/base/conditions.h"
#include "agent/task/runner.h"
#include "proto/http/metrics.h"

/* Where the output of tasks goes if their service names no driver. */
struct node_logging {
	int driver;
	const char *address; /* NULL for the driver's usual socket */
};

/* Parses the value of --log-driver. The address points into `text`. */
int node_logging_parse(const char *text, struct node_logging *ret, struct error *err);

/* The owner sets the first three members, and zeroes the rest. */
struct log_forwarder {
	struct runner *runner;
	struct conditions *conditions;
	struct node_logging node;
	ARRAY(struct log_route *) routes; /* the one whose turn is next comes first */
	ARRAY(struct log_receiver *) receivers;
	uint64_t rest_until_ms;
	uint64_t lines, gaps;
};

/* The step function. Call it after the runner's. */
uint64_t log_forwarder_step(struct log_forwarder *forwarder);
void log_forwarder_write_metrics(const struct log_forwarder *forwarder, struct metrics *metrics);
