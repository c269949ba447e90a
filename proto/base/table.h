/* uthash and utlist, with our conventions. Tables iterate in insertion order. */
#pragma once

#include "proto/base/memory.h"

#define uthash_fatal(message) must_have(NULL)
/* Most keys are ids, for which one multiplication does as well as uthash's own function. */
#define HASH_FUNCTION(key, size, hash)                                                                                 \
	do {                                                                                                           \
		if ((size) == sizeof(uint64_t))                                                                        \
			(hash) = table_hash_id(key);                                                                   \
		else                                                                                                   \
			HASH_JEN(key, size, hash);                                                                     \
	} while (0)
static inline unsigned table_hash_id(const void *key)
{
	uint64_t id;
	memcpy(&id, key, sizeof(id));
	return (unsigned)(((id ^ id >> 32) * UINT64_C(0x9e3779b97f4a7c15)) >> 32);
}
#include <uthash.h>
#include <utlist.h>
/* Grow a table when a bucket has 6 items, not uthash's 10, since each item in a chain costs a cache miss. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 6U

/* Iterates over a table that is linked through `hh`. The body may delete the current item. */
#define TABLE_EACH(item, table)                                                                                        \
	for (typeof(&*(table)) item = (table), next_##item; item && (next_##item = item->hh.next, true);               \
	     item = next_##item)

#define TABLE_FIND_ID(table, id)                                                                                       \
	({                                                                                                             \
		uint64_t key_ = (id);                                                                                  \
		typeof(&*(table)) found_;                                                                              \
		HASH_FIND(hh, table, &key_, sizeof(key_), found_);                                                     \
		found_;                                                                                                \
	})
#define TABLE_ADD_ID(table, member, item) HASH_ADD(hh, table, member, sizeof(uint64_t), item)

/* Empties a table whose items own nothing else. */
#define TABLE_FREE(table)                                                                                              \
	({                                                                                                             \
		typeof(&*(table)) first_ = (table);                                                                    \
		HASH_CLEAR(hh, table);                                                                                 \
		TABLE_EACH(item_, first_)                                                                              \
			free(item_);                                                                                   \
	})

#define TABLE_DELETE(table, item)                                                                                      \
	({                                                                                                             \
		assert(table);                                                                                         \
		HASH_DELETE(hh, table, item);                                                                          \
	})
