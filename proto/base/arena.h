/* Memory for many small things that are all freed together. It is glibc's obstack, made ready when it is zeroed. */
#pragma once

#include <stddef.h>

struct arena {
	struct obstack *blocks;
};

/* The memory is not zeroed. */
void *arena_take(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *data, size_t size);
void arena_clear(struct arena *arena);
