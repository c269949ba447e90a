#include "store/state/task_index.h"

enum { SHARDS = 256, SHARD_SHIFT = 56, LEAST_CAPACITY = 4 };

struct task_entry {
	uint64_t id;
	struct task_info *task; /* NULL if the entry is free */
};

/* A hash table with linear probing. It is at most three quarters full. */
struct task_shard {
	struct task_entry *entries;
	uint32_t capacity; /* 0, or a power of two */
	uint32_t count;
};

/* Ids are random, so their low bits need no hashing. */
static uint32_t home_of(const struct task_shard *shard, uint64_t id)
{
	return id & (shard->capacity - 1);
}

/* The id's entry, or else the free one where it belongs. */
static struct task_entry *probe(const struct task_shard *shard, uint64_t id)
{
	uint32_t at = home_of(shard, id);
	while (shard->entries[at].task && shard->entries[at].id != id)
		at = (at + 1) & (shard->capacity - 1);
	return &shard->entries[at];
}

static void resize(struct task_shard *shard, uint32_t capacity)
{
	struct task_shard old = *shard;
	shard->entries = xcalloc(capacity, sizeof(*shard->entries));
	shard->capacity = capacity;
	for (uint32_t i = 0; i < old.capacity; i++)
		if (old.entries[i].task)
			*probe(shard, old.entries[i].id) = old.entries[i];
	free(old.entries);
}

struct task_info *task_index_find(const struct task_index *index, uint64_t id)
{
	const struct task_shard *shard = index->shards ? &index->shards[id >> SHARD_SHIFT] : NULL;
	return shard && shard->count > 0 ? probe(shard, id)->task : NULL;
}

void task_index_prefetch(const struct task_index *index, uint64_t id)
{
	const struct task_shard *shard = index->shards ? &index->shards[id >> SHARD_SHIFT] : NULL;
	if (shard && shard->count > 0)
		__builtin_prefetch(&shard->entries[home_of(shard, id)]);
}

size_t task_index_find_prefix(const struct task_index *index, const char *digits, struct task_info **ret)
{
	size_t open_bits = 64 - 4 * strlen(digits), matches = 0;
	uint64_t first = strtoull(digits, NULL, 16) << open_bits, last = first | ((UINT64_C(1) << open_bits) - 1);
	for (size_t number = first >> SHARD_SHIFT; index->shards && number <= last >> SHARD_SHIFT; number++) {
		const struct task_shard *shard = &index->shards[number];
		for (uint32_t i = 0; i < shard->capacity; i++) {
			const struct task_entry *entry = &shard->entries[i];
			if (entry->task && entry->id >= first && entry->id <= last) {
				*ret = entry->task;
				matches++;
			}
		}
	}
	return matches;
}

void task_index_add(struct task_index *index, uint64_t id, struct task_info *task)
{
	if (!index->shards)
		index->shards = xcalloc(SHARDS, sizeof(*index->shards));
	struct task_shard *shard = &index->shards[id >> SHARD_SHIFT];
	if (shard->count >= shard->capacity / 4 * 3)
		resize(shard, MAX(2 * shard->capacity, LEAST_CAPACITY));
	struct task_entry *entry = probe(shard, id);
	assert(!entry->task);
	*entry = (struct task_entry){ id, task };
	shard->count++;
	index->count++;
}

void task_index_remove(struct task_index *index, uint64_t id)
{
	struct task_shard *shard = &index->shards[id >> SHARD_SHIFT];
	uint32_t mask = shard->capacity - 1, gap = (uint32_t)(probe(shard, id) - shard->entries);
	assert(shard->entries[gap].task);
	/* A probe stops at a free entry, so move into the gap each later entry whose probe passes through it. */
	for (uint32_t at = (gap + 1) & mask; shard->entries[at].task; at = (at + 1) & mask) {
		if (((at - home_of(shard, shard->entries[at].id)) & mask) >= ((at - gap) & mask)) {
			shard->entries[gap] = shard->entries[at];
			gap = at;
		}
	}
	shard->entries[gap] = (struct task_entry){ 0 };
	shard->count--;
	index->count--;
	if (shard->count < shard->capacity / 8)
		resize(shard, shard->capacity / 2);
}

void task_index_clear(struct task_index *index)
{
	for (size_t i = 0; index->shards && i < SHARDS; i++)
		free(index->shards[i].entries);
	free(index->shards);
	*index = (struct task_index){ 0 };
}
