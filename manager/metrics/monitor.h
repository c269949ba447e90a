/* A manager's /metrics and /healthz. Without --metrics it has no monitor, and nothing is measured. */
#pragma once

#include "manager/metrics/waits.h"
#include "manager/server.h"

struct monitor {
	struct consensus_timings raft;
	struct histogram scheduling;
	struct waits waits;
};

/* Sets `manager->monitor`. The manager need have no replica yet. */
int monitor_start(struct manager *manager, const char *address, struct error *err);
/* Of a plan that is about to be proposed. */
void monitor_note_plan(struct monitor *monitor, const struct state *state, const struct plan *plan);
