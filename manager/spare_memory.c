#include "manager/spare_memory.h"

#include <malloc.h>
#include <sys/param.h>
#include <uv.h>

enum { REST_MS = 500, LEAST_PAUSE_MS = 5000 };
/* Trimming visits every free block, so a slow one is followed by a longer pause. */
enum { PAUSE_FACTOR = 200 };

void spare_memory_tick(struct spare_memory *spare, uint64_t index, uint64_t now_ms)
{
	if (index != spare->seen_index) {
		spare->seen_index = index;
		spare->rests_at_ms = now_ms + REST_MS;
	}
	if (index == spare->trimmed_index || now_ms < MAX(spare->rests_at_ms, spare->paused_until_ms))
		return;
	uint64_t begun_ns = uv_hrtime();
	malloc_trim(0);
	spare->trimmed_index = index;
	spare->paused_until_ms = now_ms + MAX(LEAST_PAUSE_MS, PAUSE_FACTOR * (uv_hrtime() - begun_ns) / 1000000);
}
