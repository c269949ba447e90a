#include "manager/docker/cache.h"

#include <sys/mman.h>

#include "manager/docker/emit.h"
#include "proto/base/units.h"
#include "store/raft/consensus.h"

#define ARENA_SIZE ((size_t)16 * MIB)
/* The cache is freed after this long without a listing. It outlasts Prometheus's polls, which come once a minute. */
enum { IDLE_TICKS = 120000 / CONSENSUS_TICK_MS };
/*
 * A full arena is emptied after this long, to get rid of outdated texts. If it were emptied at once, a listing that is
 * larger than the arena would never get a hit.
 */
enum { FULL_TICKS = 60000 / CONSENSUS_TICK_MS };
/* Room is given in these steps, so that a text which changes a little keeps its place. */
enum { ROOM_STEP = 64 };

struct cached_text {
	UT_hash_handle hh;
	struct cache_key key;
	uint64_t revision;
	size_t size, room;
	uint8_t data[];
};

/* Ids are random already. */
static unsigned hash_of(const struct cache_key *key)
{
	return (unsigned)key->id + key->version;
}

static struct cached_text *find(const struct json_cache *cache, const struct cache_key *key)
{
	struct cached_text *found;
	HASH_FIND_BYHASHVALUE(hh, cache->texts, key, sizeof(*key), hash_of(key), found);
	return found;
}

static void begin_anew(struct json_cache *cache)
{
	HASH_CLEAR(hh, cache->texts);
	cache->used = cache->full_ticks = 0;
}

bool json_cache_emit(struct json_cache *cache, const struct state *state, const struct service_info *service,
		     struct cache_key key, struct buffer *out)
{
	cache->idle_ticks = 0;
	if (cache->common_revision != state->common_revision)
		begin_anew(cache);
	cache->common_revision = state->common_revision;
	struct cached_text *text = find(cache, &key);
	if (!text || text->revision != service->revision)
		return false;
	emit_written(out, (struct bytes){ text->data, text->size });
	return true;
}

/* Returns NULL if there is no room. */
static struct cached_text *add_text(struct json_cache *cache, struct cache_key key, size_t size)
{
	size_t room = (size / ROOM_STEP + 1) * ROOM_STEP;
	if (cache->used + sizeof(struct cached_text) + room > ARENA_SIZE) {
		cache->full_ticks = cache->full_ticks ?: 1;
		return NULL;
	}
	if (!cache->arena) {
		void *mapped = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		cache->arena = must_have(mapped == MAP_FAILED ? NULL : mapped);
	}
	struct cached_text *text = (struct cached_text *)(cache->arena + cache->used);
	cache->used += sizeof(*text) + room;
	*text = (struct cached_text){ .key = key, .room = room };
	HASH_ADD_BYHASHVALUE(hh, cache->texts, key, sizeof(key), hash_of(&key), text);
	cache->table = text->hh.tbl;
	return text;
}

void json_cache_keep(struct json_cache *cache, const struct service_info *service, struct cache_key key,
		     const struct buffer *out, size_t from)
{
	from += out->data[from] == ',';
	size_t size = out->size - from;
	struct cached_text *text = find(cache, &key);
	if (text && text->room < size) {
		TABLE_DELETE(cache->texts, text);
		text = NULL;
	}
	text = text ?: add_text(cache, key, size);
	if (!text)
		return;
	text->revision = service->revision;
	text->size = size;
	memcpy(text->data, out->data + from, size);
}

void json_cache_tick(struct json_cache *cache)
{
	if (cache->arena && ++cache->idle_ticks >= IDLE_TICKS)
		json_cache_clear(cache);
	else if (cache->full_ticks > 0 && ++cache->full_ticks > FULL_TICKS)
		begin_anew(cache);
}

void json_cache_clear(struct json_cache *cache)
{
	HASH_CLEAR(hh, cache->texts);
	if (cache->arena)
		munmap(cache->arena, ARENA_SIZE);
	*cache = (struct json_cache){ 0 };
}
