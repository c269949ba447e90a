/* The agent's Prometheus metrics. */
#pragma once

#include "agent/task/runner.h"
#include "agent/uplink/uplink.h"
#include "proto/http/metrics.h"

void agent_metrics_write(const struct runner *runner, const struct uplink *uplink, struct metrics *metrics);
