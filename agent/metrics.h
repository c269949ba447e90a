#pragma once

#include "proto/wire/metrics.h"

/* Of a `struct runner`. */
metrics_writer agent_metrics_write;
