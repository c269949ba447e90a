/* The keys for running a service day to day: health checks, updates, jobs, dependencies, secrets and configs. */
#pragma once

#include "tools/stack/source.h"

void read_operations(const struct source *source, struct service_spec *spec);
