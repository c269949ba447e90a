/*
 * Gathers what is not in the log, for a listing: usage, and under the first cluster version the agents' releases. The
 * manager that has a node's session knows the node's usage from its heartbeats, and asks the agent for its tasks'.
 */
#pragma once

#include "manager/server.h"

struct readings;
typedef void readings_handler(struct manager *manager, struct call *call, const struct readings *readings);

/* Asks the other managers and our own agents, and runs `next` when all have answered or the deadline has passed. */
void readings_gather(struct manager *manager, struct call *call, const struct usage_request *request,
		     readings_handler *next);
/* These return NULL if nobody answered. `id` is a node's or a task's. */
const struct resources *readings_usage(const struct readings *readings, uint64_t id);
const char *readings_release(const struct readings *readings, uint64_t node);

call_handler handle_read_usage;
