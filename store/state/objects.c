#include "store/state/objects.h"

struct object_entry {
	UT_hash_handle hh;
	uint64_t order;
	struct object record; /* the rest of the record follows */
};

static struct object_entry *entry_of(const struct object *record)
{
	return (struct object_entry *)((char *)record - offsetof(struct object_entry, record));
}

static void *record_of(struct object_entry *entry)
{
	return entry ? &entry->record : NULL;
}

void *objects_add(struct object_table *table, const struct schema *schema, struct object *record)
{
	struct object_entry *entry = xcalloc(1, offsetof(struct object_entry, record) + schema->size);
	memcpy((char *)entry + offsetof(struct object_entry, record), record, schema->size);
	memset(record, 0, schema->size);
	entry->order = table->added++;
	TABLE_ADD_ID(table->by_id, record.id, entry);
	name_index_add(&table->by_name, entry->record.name, &entry->record, entry->order);
	return &entry->record;
}

void objects_delete(struct object_table *table, const struct schema *schema, struct object *record)
{
	struct object_entry *entry = entry_of(record);
	name_index_remove(&table->by_name, record->name, record);
	TABLE_DELETE(table->by_id, entry);
	schema_clear(schema, record);
	free(entry);
}

void objects_clear(struct object_table *table, const struct schema *schema)
{
	name_index_clear(&table->by_name);
	TABLE_EACH(entry, table->by_id)
		schema_clear(schema, &entry->record);
	TABLE_FREE(table->by_id);
}

void *objects_find(const struct object_table *table, uint64_t id)
{
	return record_of(TABLE_FIND_ID(table->by_id, id));
}

void *objects_named(const struct object_table *table, const char *name)
{
	return name_index_first(&table->by_name, name);
}

void *objects_first(const struct object_table *table)
{
	return record_of(table->by_id);
}

void *objects_next(const struct object *record)
{
	return record_of(entry_of(record)->hh.next);
}

size_t objects_count(const struct object_table *table)
{
	return HASH_COUNT(table->by_id);
}

uint64_t object_order(const struct object *record)
{
	return entry_of(record)->order;
}
