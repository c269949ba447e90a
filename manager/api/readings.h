/*
 * Live usage, which never enters the log. A node's comes with its heartbeats, and stays with the manager that has its
 * session; its tasks' is asked of it. A listing gathers from the other managers, and goes on without those that are
 * late.
 */
#pragma once

#include "manager/server.h"

struct readings;
typedef void readings_handler(struct manager *manager, struct call *call, const struct readings *readings);

void readings_gather(struct manager *manager, struct call *call, const struct usage_request *request,
		     readings_handler *next);
/* Of a node or a task, or NULL if it is not known. */
const struct resources *readings_find(const struct readings *readings, uint64_t id);

call_handler handle_read_usage;
