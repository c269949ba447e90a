/* Objects of any schema, with random values. */
#pragma once

#include "proto/schema/schema.h"

/* Sets most fields of a zeroed object. The values fit their kinds, and need not pass the schema's checks. */
void sample_fill(const struct schema *schema, void *object, uint64_t *seed);
