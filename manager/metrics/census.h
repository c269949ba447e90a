/* Writes the metrics that count the replicated state, and so are the same on every manager. None walks the tasks. */
#pragma once

#include "manager/metrics/waits.h"
#include "proto/http/metrics.h"

void census_write(const struct state *state, const struct waits *waits, uint64_t wall_ms, struct metrics *metrics);
