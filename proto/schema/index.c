#include "proto/schema/index.h"

#include "proto/schema/members.h"

enum { WORD = sizeof(uint64_t), INDEXED_TAGS = 128 };

struct schema_index {
	uint64_t owning, filled_in;
	uint8_t row_of_tag[INDEXED_TAGS]; /* counted from 1 */
	uint64_t in_word[];               /* the fields in each word of the object, and then in the bytes that remain */
};

static struct schema_index *index_new(const struct schema *schema)
{
	assert(schema->count <= MOST_FIELDS);
	struct schema_index *index = xcalloc(1, sizeof(*index) + (schema->size / WORD + 1) * WORD);
	for (const struct field *field = schema->fields; field < schema->fields + schema->count; field++) {
		uint64_t bit = field_bit(schema, field);
		if (field->array || field->kind == KIND_STRING || field->kind == KIND_BYTES ||
		    field->kind == KIND_STRUCT)
			index->owning |= bit;
		if (field_is_filled_in(field))
			index->filled_in |= bit;
		if (field->tag < INDEXED_TAGS)
			index->row_of_tag[field->tag] = (uint8_t)(field - schema->fields + 1);
		for (size_t word = field->offset / WORD; word * WORD < field->offset + field->size; word++)
			index->in_word[word] |= bit;
	}
	return index;
}

/* Of several threads that make the index at once, the first wins. */
static __attribute__((noinline)) const struct schema_index *publish_index(const struct schema *schema)
{
	struct schema_index *ours = index_new(schema), *theirs = NULL;
	if (__atomic_compare_exchange_n(schema->index, &theirs, ours, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		return ours;
	free(ours);
	return theirs;
}

static const struct schema_index *index_of(const struct schema *schema)
{
	return __atomic_load_n(schema->index, __ATOMIC_ACQUIRE) ?: publish_index(schema);
}

static uint64_t all_fields(const struct schema *schema)
{
	assert(schema->count <= MOST_FIELDS);
	return schema->count == MOST_FIELDS ? UINT64_MAX : (UINT64_C(1) << schema->count) - 1;
}

static uint64_t word_at(const void *object, size_t number)
{
	uint64_t word;
	memcpy(&word, (const char *)object + number * WORD, WORD);
	return word;
}

/* It has no branch, since one would often be mispredicted. */
static uint64_t unless_zero(uint64_t word, uint64_t fields)
{
	return fields & -(uint64_t)(word != 0);
}

uint64_t fields_maybe_set(const struct schema *schema, const void *object)
{
	if (!schema->index)
		return all_fields(schema);
	const uint64_t *in_word = index_of(schema)->in_word;
	size_t words = schema->size / WORD;
	uint64_t set = in_word[words];
	size_t i = 0;
	for (; i + 4 <= words; i += 4) {
		uint64_t a = word_at(object, i), b = word_at(object, i + 1), c = word_at(object, i + 2),
			 d = word_at(object, i + 3);
		if ((a | b | c | d) != 0)
			set |= unless_zero(a, in_word[i]) | unless_zero(b, in_word[i + 1]) |
			       unless_zero(c, in_word[i + 2]) | unless_zero(d, in_word[i + 3]);
	}
	for (; i < words; i++)
		set |= unless_zero(word_at(object, i), in_word[i]);
	return set;
}

uint64_t fields_maybe_owning(const struct schema *schema)
{
	return schema->index ? index_of(schema)->owning : all_fields(schema);
}

uint64_t fields_maybe_filled_in(const struct schema *schema)
{
	return schema->index ? index_of(schema)->filled_in : all_fields(schema);
}

const struct field *field_with_tag(const struct schema *schema, uint64_t tag)
{
	if (schema->index && tag < INDEXED_TAGS) {
		uint8_t row = index_of(schema)->row_of_tag[tag];
		return row != 0 ? &schema->fields[row - 1] : NULL;
	}
	for (size_t i = 0; i < schema->count; i++)
		if (schema->fields[i].tag == tag)
			return &schema->fields[i];
	return NULL;
}
