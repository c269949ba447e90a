#include "proto/base/arena.h"

#include <obstack.h>

#include "proto/base/memory.h"

#define obstack_chunk_alloc allocate_block
#define obstack_chunk_free free

static void *allocate_block(long size)
{
	return xrealloc(NULL, (size_t)size);
}

/* glibc's obstack macros align an address by adding it to NULL, which clang's sanitizer would report. */
__attribute__((no_sanitize("pointer-overflow"))) void *arena_take(struct arena *arena, size_t size)
{
	/* An obstack counts in ints. */
	must_have(size < INT32_MAX / 2 ? arena : NULL);
	if (!arena->blocks) {
		arena->blocks = NEW(struct obstack);
		obstack_init(arena->blocks);
	}
	return obstack_alloc(arena->blocks, (int)size);
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
	void *copy = arena_take(arena, size);
	return size > 0 ? memcpy(copy, data, size) : copy;
}

void arena_clear(struct arena *arena)
{
	if (arena->blocks)
		obstack_free(arena->blocks, NULL);
	free(TAKE(arena->blocks));
}
