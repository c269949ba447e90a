/*
 * Keeps the JSON that listings have written of services and tasks, since clients poll for them and most do not change.
 * A text is used only while its service's revision and the state's common one stay the same, so no answer is stale.
 */
#pragma once

#include "store/state/state.h"

/* All that a text depends on besides the state. It is hashed as bytes, so it has no padding. */
struct cache_key {
	uint64_t id;            /* of a service or a task */
	uint32_t version;       /* for that version's task template; 0 for the whole object */
	uint32_t hides_secrets; /* a truth value */
};

/* Zero is empty. */
struct json_cache {
	struct cached_text *texts;
	/* Otherwise only the texts would point to their table, and leak checkers do not look into the arena. */
	const UT_hash_table *table;
	uint8_t *arena; /* holds the texts; it is one mapping, so that all of it goes back to the kernel */
	size_t used;
	uint64_t common_revision; /* the state's, when the arena was begun */
	unsigned idle_ticks, full_ticks;
};

/*
 * Adds the cached text to `out`, after a comma if one is due. If it returns false there is none, and the caller writes
 * the text and calls json_cache_keep.
 */
bool json_cache_emit(struct json_cache *cache, const struct state *state, const struct service_info *service,
		     struct cache_key key, struct buffer *out);
/* Keeps what `out` holds from the offset `from` on, if there is room. */
void json_cache_keep(struct json_cache *cache, const struct service_info *service, struct cache_key key,
		     const struct buffer *out, size_t from);
/* Call it at every tick. It gives the memory back once no listing has come for a while. */
void json_cache_tick(struct json_cache *cache);
void json_cache_clear(struct json_cache *cache);
