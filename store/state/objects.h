/* The records of one kind, hashed by the id and by the name in their header, and listed oldest first. Zero is empty. */
#pragma once

#include "proto/model/object.h"
#include "store/state/name_index.h"

struct object_table {
	struct object_entry *by_id;
	struct name_index by_name; /* several records may have one name */
	uint64_t added;
};

/* Moves a record into the table, and returns it there. Its id and name must not change from then on. */
void *objects_add(struct object_table *table, const struct schema *schema, struct object *record);
void objects_delete(struct object_table *table, const struct schema *schema, struct object *record);
void objects_clear(struct object_table *table, const struct schema *schema);

/* These return NULL if there is none. */
void *objects_find(const struct object_table *table, uint64_t id);
void *objects_named(const struct object_table *table, const char *name);
void *objects_first(const struct object_table *table);
void *objects_next(const struct object *record);
size_t objects_count(const struct object_table *table);
/* Rises with each record that is added to its table. Only the order of these numbers is the same on all managers. */
uint64_t object_order(const struct object *record);

/* The current record may be deleted. */
#define OBJECTS_EACH(type, record, table)                                                                              \
	for (struct type *record = objects_first(table), *next_##record;                                               \
	     record && (next_##record = objects_next((struct object *)record), true); record = next_##record)
