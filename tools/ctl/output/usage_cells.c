#include "tools/ctl/output/usage_cells.h"

#include "proto/base/units.h"

void write_cpu_used(json_t *row, struct buffer *cell)
{
	json_t *usage = json_object_get(row, "usage");
	if (json_is_object(usage))
		buffer_printf(cell, "%.2f", (double)row_number(usage, "nano_cpus") / (double)NANO_PER_CPU);
}

void write_memory_used(json_t *row, struct buffer *cell)
{
	json_t *usage = json_object_get(row, "usage");
	if (json_is_object(usage))
		buffer_add_text(cell, size_text((uint64_t)row_number(usage, "memory_bytes")).text);
}

void write_cpu_limit(json_t *row, struct buffer *cell)
{
	json_int_t limit = row_number(json_object_get(row, "limits"), "nano_cpus");
	if (limit > 0)
		buffer_add_text(cell, cpus_text((uint64_t)limit).text);
}

void write_memory_limit(json_t *row, struct buffer *cell)
{
	json_int_t limit = row_number(json_object_get(row, "limits"), "memory_bytes");
	if (limit > 0)
		buffer_add_text(cell, size_text((uint64_t)limit).text);
}
