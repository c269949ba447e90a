/* What only a container has. */
#pragma once

#include "proto/model/labels.h"

struct container {
	char *image;
};

extern const struct schema container_schema;
