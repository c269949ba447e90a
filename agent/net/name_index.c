#include "agent/net/name_index.h"

#include <ctype.h>

#include "proto/base/id.h"

static char *name_key(uint64_t network, const char *name)
{
	char *key = xasprintf("%s %s", id_text(network).text, name);
	for (char *at = key; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return key;
}

const struct known_name *name_index_find(const struct name_index *index, uint64_t network, const char *name)
{
	AUTO_FREE char *key = name_key(network, name);
	struct known_name *known;
	HASH_FIND_STR(index->names, key, known);
	return known;
}

static void add_name(struct name_index *index, const struct endpoint *endpoint, const char *name)
{
	struct known_name *known = (struct known_name *)name_index_find(index, endpoint->network, name);
	if (!known) {
		known = NEW(struct known_name);
		known->key = name_key(endpoint->network, name);
		HASH_ADD_KEYPTR(hh, index->names, known->key, strlen(known->key), known);
	}
	known->holders++;
	if (endpoint->serving)
		ARRAY_PUSH(&known->serving, endpoint->key);
}

static void remove_name(struct name_index *index, const struct endpoint *endpoint, const char *name)
{
	struct known_name *known = (struct known_name *)name_index_find(index, endpoint->network, name);
	assert(known);
	ARRAY_EACH(address, &known->serving) {
		if (*address == endpoint->key) {
			ARRAY_REMOVE(&known->serving, address);
			break;
		}
	}
	if (--known->holders > 0)
		return;
	TABLE_DELETE(index->names, known);
	array_clear(&known->serving);
	free(known->key);
	free(known);
}

void name_index_change(struct name_index *index, const struct endpoint *before, const struct endpoint *after)
{
	if (before)
		ARRAY_EACH(name, &before->names)
			remove_name(index, before, *name);
	if (after)
		ARRAY_EACH(name, &after->names)
			add_name(index, after, *name);
}

void name_index_free(struct name_index *index)
{
	TABLE_EACH(known, index->names) {
		TABLE_DELETE(index->names, known);
		array_clear(&known->serving);
		free(known->key);
		free(known);
	}
}
