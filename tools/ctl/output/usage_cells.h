/* Table cells for a row's `usage` and `limits`. They stay empty for what is not known, or not limited. */
#pragma once

#include "tools/ctl/output/output.h"

void write_cpu_used(json_t *row, struct buffer *cell);
void write_memory_used(json_t *row, struct buffer *cell);
void write_cpu_limit(json_t *row, struct buffer *cell);
void write_memory_limit(json_t *row, struct buffer *cell);
