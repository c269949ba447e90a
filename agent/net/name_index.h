/* The names on this node's networks, and the addresses that they stand for. It does no I/O. */
#pragma once

#include "proto/base/table.h"
#include "proto/messages/endpoint.h"

struct known_name {
	char *key;
	/* How many endpoints have this name, whether or not they are serving. */
	uint32_t holders;
	id_array serving; /* the addresses of those that are serving */
	UT_hash_handle hh;
};

struct name_index {
	struct known_name *names;
};

/* `before` or `after` may be NULL. */
void name_index_change(struct name_index *index, const struct endpoint *before, const struct endpoint *after);
void name_index_free(struct name_index *index);
/* Returns NULL if no task on that network has the name. */
const struct known_name *name_index_find(const struct name_index *index, uint64_t network, const char *name);
