#include "proto/schema/schema.h"

#include "proto/base/text.h"
#include "proto/schema/index.h"
#include "proto/schema/members.h"

bool field_is_zero(const struct field *field, const void *object)
{
	const void *value = (const char *)object + field->offset;
	return field_is_embedded(field) ? schema_is_zero(field->schema, value) : member_is_zero(field, value);
}

bool schema_is_zero(const struct schema *schema, const void *object)
{
	FIELDS_EACH(field, schema, fields_maybe_set(schema, object))
		if (!field_is_zero(field, object))
			return false;
	return true;
}

static void copy_value(const struct field *field, void *to, const void *from)
{
	if (field->kind == KIND_STRING) {
		const char *text = *(char *const *)from;
		*(char **)to = field->optional && text_is_empty(text) ? NULL : xstrdup(text_or(text, ""));
	} else if (field->kind == KIND_BYTES) {
		*(struct bytes *)to = bytes_copy(*(const struct bytes *)from);
	} else if (field->kind != KIND_STRUCT) {
		memcpy(to, from, field_value_size(field));
	} else if (field_struct(field, from)) {
		if (field->optional)
			*(void **)to = xcalloc(1, field->schema->size);
		schema_copy(field->schema, field_struct(field, to), field_struct(field, from));
	}
}

void schema_copy(const struct schema *schema, void *to, const void *from)
{
	memset(to, 0, schema->size);
	FIELDS_EACH(field, schema, fields_maybe_set(schema, from) | fields_maybe_filled_in(schema)) {
		if (!field_is_filled_in(field) && member_is_zero(field, (const char *)from + field->offset))
			continue;
		struct field_values values = field_values(field, from);
		void *member = (char *)to + field->offset;
		for (size_t i = 0; i < values.count; i++)
			copy_value(field, field->array ? array_add(member, values.stride) : member,
				   values.first + i * values.stride);
	}
}

static void free_members(const struct schema *schema, void *object);

static void clear_value(const struct field *field, void *value)
{
	if (field->kind == KIND_STRING)
		free(*(char **)value);
	else if (field->kind == KIND_BYTES)
		bytes_clear(value);
	else if (field->kind == KIND_STRUCT && field->optional)
		schema_free(field->schema, *(void **)value);
	else if (field->kind == KIND_STRUCT)
		free_members(field->schema, value);
}

static bool may_own_memory(const struct field *field, const void *member)
{
	if (field->array)
		return ((const any_array *)member)->items;
	if (field->kind == KIND_BYTES)
		return ((const struct bytes *)member)->data;
	if (field_is_embedded(field))
		return true;
	return (field->kind == KIND_STRING || field->kind == KIND_STRUCT) && *(void *const *)member;
}

static void free_members(const struct schema *schema, void *object)
{
	FIELDS_EACH(field, schema, fields_maybe_set(schema, object) & fields_maybe_owning(schema)) {
		if (!may_own_memory(field, (char *)object + field->offset))
			continue;
		struct field_values values = field_values(field, object);
		for (size_t i = 0; i < values.count; i++)
			clear_value(field, values.first + i * values.stride);
		if (field->array)
			free(values.first);
	}
}

void schema_clear(const struct schema *schema, void *object)
{
	free_members(schema, object);
	memset(object, 0, schema->size);
}

void schema_free(const struct schema *schema, void *object)
{
	if (object)
		free_members(schema, object);
	free(object);
}

void schema_scope_end(struct schema_scope *scope)
{
	schema_clear(scope->schema, scope->object);
}

static bool values_equal(const struct field *field, const void *a, const void *b)
{
	if (field->kind == KIND_STRING)
		return text_equal(*(char *const *)a, *(char *const *)b);
	if (field->kind == KIND_BYTES)
		return bytes_equal(*(const struct bytes *)a, *(const struct bytes *)b);
	if (field->kind != KIND_STRUCT)
		return memcmp(a, b, field_value_size(field)) == 0;
	a = field_struct(field, a);
	b = field_struct(field, b);
	return a && b ? schema_equal(field->schema, a, b) : a == b;
}

bool schema_equal(const struct schema *schema, const void *a, const void *b)
{
	FIELDS_EACH(field, schema, fields_maybe_set(schema, a) | fields_maybe_set(schema, b)) {
		struct field_values left = field_values(field, a), right = field_values(field, b);
		if (left.count != right.count)
			return false;
		for (size_t i = 0; i < left.count; i++)
			if (!values_equal(field, left.first + i * left.stride, right.first + i * right.stride))
				return false;
	}
	return true;
}

const struct enum_name *enum_row(const struct enum_name *names, int value)
{
	while (names->name && names->value != value)
		names++;
	return names->name ? names : NULL;
}

const char *enum_name(const struct enum_name *names, int value)
{
	const struct enum_name *row = enum_row(names, value);
	return row ? row->name : NULL;
}

int enum_parse(const struct enum_name *names, const char *text, int *ret, struct error *err)
{
	AUTO_BUFFER struct buffer choices = { 0 };
	for (; names->name; names++) {
		if (text_equal(names->name, text)) {
			*ret = names->value;
			return 0;
		}
		if (*names->name)
			buffer_separate(&choices, names[1].name ? ", " : " or ");
		buffer_add_text(&choices, names->name);
	}
	return error_set(err, -EINVAL, "expected %s, not \"%.80s\"", buffer_text(&choices), text);
}
