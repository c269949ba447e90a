#include "store/state/name_index.h"

struct name_list {
	struct name_link *links;
	UT_hash_handle hh;
	char key[];
};

#define LINK_KEY_SIZE offsetof(struct name_link, order)

static struct name_list *find_list(const struct name_index *index, const char *key)
{
	struct name_list *list;
	HASH_FIND(hh, index->lists, key, strlen(key), list);
	return list;
}

static struct name_link *find_link(const struct name_index *index, struct name_list *list, void *item)
{
	struct name_link wanted = { .list = list, .item = item }, *link;
	/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the hash reads two pointers by bytes */
	HASH_FIND(hh, index->links, &wanted, LINK_KEY_SIZE, link);
	return link;
}

static struct name_list *add_list(struct name_index *index, const char *key)
{
	size_t length = strlen(key);
	struct name_list *list = xcalloc(1, sizeof(*list) + length + 1);
	memcpy(list->key, key, length + 1);
	HASH_ADD_KEYPTR(hh, index->lists, list->key, length, list);
	return list;
}

static struct name_link *add_link(struct name_index *index, struct name_list *list, void *item, uint64_t order)
{
	struct name_link *link = NEW(struct name_link);
	*link = (struct name_link){ .list = list, .item = item, .order = order };
	HASH_ADD_KEYPTR(hh, index->links, link, LINK_KEY_SIZE, link);
	struct name_link *before = list->links && list->links->order <= order ? list->links->prev : NULL;
	while (before && before->order > order)
		before = before->prev;
	DL_APPEND_ELEM(list->links, before, link);
	return link;
}

void name_index_add(struct name_index *index, const char *key, void *item, uint64_t order)
{
	struct name_list *list = find_list(index, key) ?: add_list(index, key);
	struct name_link *link = find_link(index, list, item) ?: add_link(index, list, item, order);
	link->times++;
}

void name_index_remove(struct name_index *index, const char *key, void *item)
{
	struct name_list *list = find_list(index, key);
	struct name_link *link = find_link(index, list, item);
	assert(list && link);
	if (--link->times > 0)
		return;
	DL_DELETE(list->links, link);
	TABLE_DELETE(index->links, link);
	free(link);
	if (list->links)
		return;
	TABLE_DELETE(index->lists, list);
	free(list);
}

void name_index_clear(struct name_index *index)
{
	TABLE_FREE(index->links);
	TABLE_FREE(index->lists);
}

const struct name_link *name_index_links(const struct name_index *index, const char *key)
{
	const struct name_list *list = find_list(index, key);
	return list ? list->links : NULL;
}

void *name_index_first(const struct name_index *index, const char *key)
{
	const struct name_link *first = name_index_links(index, key);
	return first ? first->item : NULL;
}

void *name_index_last(const struct name_index *index, const char *key)
{
	const struct name_link *first = name_index_links(index, key);
	return first ? first->prev->item : NULL;
}
