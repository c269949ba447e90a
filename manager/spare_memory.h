/*
 * Gives freed memory back to the kernel once the cluster rests. By itself, malloc returns only the top of its heap, so
 * a manager would keep the room of every removed task and compacted entry.
 */
#pragma once

#include <stdint.h>

struct spare_memory {
	uint64_t seen_index, trimmed_index;
	uint64_t rests_at_ms, paused_until_ms;
};

/* `index` is that of the last entry that was applied. */
void spare_memory_tick(struct spare_memory *spare, uint64_t index, uint64_t now_ms);
