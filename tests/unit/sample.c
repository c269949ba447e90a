#include "tests/unit/sample.h"

#include "proto/base/id.h"

static void fill_value(const struct field *field, void *value, uint64_t *seed)
{
	uint64_t random = id_next(seed), number = random >> random % 64;
	if (field->kind == KIND_STRUCT && field->optional)
		*(void **)value = xcalloc(1, field->schema->size);
	if (field->kind == KIND_STRUCT)
		sample_fill(field->schema, field_struct(field, value), seed);
	else if (field->kind == KIND_STRING)
		*(char **)value = xasprintf("é\n\"%u", (unsigned)number);
	else if (field->kind == KIND_BYTES)
		*(struct bytes *)value = bytes_copy((struct bytes){ (uint8_t *)&random, random % 9 });
	else if (field->kind == KIND_ENUM)
		*(int *)value = field->names[random % 2 && field->names[1].name].value;
	else if (field->kind == KIND_BOOL)
		*(bool *)value = true;
	else
		memcpy(value, &number, field_value_size(field));
}

void sample_fill(const struct schema *schema, void *object, uint64_t *seed)
{
	for (const struct field *field = schema->fields; field < schema->fields + schema->count; field++) {
		void *member = (char *)object + field->offset;
		for (uint64_t count = field->array ? id_next(seed) % 3 : id_next(seed) % 4 != 0; count > 0; count--)
			fill_value(field, field->array ? array_add(member, field_value_size(field)) : member, seed);
	}
}
