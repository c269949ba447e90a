/* Decides which ports belong to a manager on this host, running or not, so that no published port takes one. */
#pragma once

#include <uv.h>

#include "proto/base/error.h"

struct manager_ports {
	uv_loop_t *loop;
	/* Where the agent keeps the managers' addresses, as HOST:PORT. The owner sets these, and may leave them NULL.
	 */
	const string_array *lists[2];
	ARRAY(struct manager_port *) all;
	bool has_changed;
};

/* Follows the lists, and returns whether an answer of `manager_ports_owner` may have changed since the last call. */
bool manager_ports_follow(struct manager_ports *ports);
/* Whether some manager, here or elsewhere, has the port's protocol and number. */
bool manager_ports_has_number(const struct manager_ports *ports, uint64_t key);
/* Returns the address of the manager that needs the port, or NULL. The answer changes with the host's addresses. */
const char *manager_ports_owner(struct manager_ports *ports, uint64_t key, bool is_held);
void manager_ports_close(struct manager_ports *ports);
