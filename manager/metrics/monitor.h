/* A manager's /metrics and /healthz. Without --metrics it has no monitor, and nothing is measured. */
#pragma once

#include "manager/metrics/waits.h"
#include "manager/server.h"

struct monitor {
	struct consensus_timings raft;
	struct histogram scheduling;
	struct waits waits;
};

/* Sets `manager->monitor` and starts serving. The manager need not have a replica yet. */
int monitor_start(struct manager *manager, const char *address, struct error *err);
/* Records how long the tasks of a plan have waited. Call it just before the plan is proposed. */
void monitor_note_plan(struct monitor *monitor, const struct state *state, const struct plan *plan);
