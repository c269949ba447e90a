/* A hashed map from a text key to a list of items. It owns its keys, and not the items. Zero is empty. */
#pragma once

#include "proto/base/table.h"

struct name_link {
	struct name_list *list; /* with `item`, the key of `hh` */
	void *item;
	uint64_t order;
	uint32_t times; /* it was added, less the times that it was removed */
	struct name_link *prev, *next;
	UT_hash_handle hh;
};

struct name_index {
	struct name_list *lists;
	struct name_link *links;
};

/* Each list is sorted by `order`, so that it reads the same however it was built. Adding the latest is cheapest. */
void name_index_add(struct name_index *index, const char *key, void *item, uint64_t order);
/* The item goes once it has been removed as often as it was added. */
void name_index_remove(struct name_index *index, const char *key, void *item);
void name_index_clear(struct name_index *index);

const struct name_link *name_index_links(const struct name_index *index, const char *key);
/* These return NULL for a key with no items. */
void *name_index_first(const struct name_index *index, const char *key);
void *name_index_last(const struct name_index *index, const char *key);

/* The current item may be removed. */
#define NAME_INDEX_EACH(link, index, key)                                                                              \
	for (const struct name_link *link = name_index_links(index, key), *next_##link;                                \
	     link && (next_##link = link->next, true); link = next_##link)
