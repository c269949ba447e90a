/* What a service says of its container. */
#pragma once

#include "tools/stack/source.h"

/* After the rest of the spec has been read. Of a process it refuses what only a container can have. */
void read_container(const struct source *source, struct service_spec *spec);
