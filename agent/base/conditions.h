/* The conditions that the agent reports of its node. Each change is logged, and goes to the managers with the next
 * step. */
#pragma once

#include "proto/model/node.h"

struct conditions {
	node_condition_array all;
	port_array busy_ports;
	bool has_changed; /* since the managers were last told */
};

/*
 * Raises a condition, or changes its message. It is cheap to repeat. Every change is an entry in the managers' log, so
 * keep counters and times out of the message. Like `conditions_clear`, it does nothing if `conditions` is NULL.
 */
void conditions_set(struct conditions *conditions, const char *name, const char *format, ...) PRINTF_LIKE(3, 4);
void conditions_clear(struct conditions *conditions, const char *name);
/* Takes ownership of `ports`. */
void conditions_set_busy_ports(struct conditions *conditions, port_array ports);
/* Copies them into the node's description, in place of those that it has. */
void conditions_describe(const struct conditions *conditions, struct node_description *description);
void conditions_close(struct conditions *conditions);
