/* Writing a shim's orders, and starting it. */
#pragma once

#include "agent/isolate/confine.h"
#include "agent/shim/contract.h"

void order_text(struct buffer *orders, enum order kind, const char *text);
void order_number(struct buffer *orders, enum order kind, uint64_t number);
void order_affinity(struct buffer *orders, const char *cpus);
/* The cgroups to enter, or with none the CPUs and, if it binds them, the memory nodes. */
void order_isolation(struct buffer *orders, const struct cgroups *cgroups, const string_array *paths,
		     const struct confinement *confinement, bool binds_memory);

struct shim_call {
	const char *program;
	const char *service; /* and the task, for those who read ps */
	uint64_t task;
	const struct buffer *orders;
	/* What it gets under each number but that of the orders. 0 is /dev/null for the first three, and else nothing.
	 */
	int fds[SHIM_FD_DOCUMENTS + 1];
};
int shim_spawn(const struct shim_call *call, pid_t *ret, struct error *err);
