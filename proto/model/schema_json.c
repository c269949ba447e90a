#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/model/schema.h"

static json_t *value_to_json(const struct field *field, const void *value)
{
	switch (field->kind) {
	case KIND_BOOL:
		return json_boolean(*(const bool *)value);
	case KIND_U32:
		return json_integer(*(const uint32_t *)value);
	case KIND_I32:
		return json_integer(*(const int32_t *)value);
	case KIND_U64:
		return json_integer((json_int_t)MIN(*(const uint64_t *)value, (uint64_t)INT64_MAX));
	case KIND_ID:
		return json_string(id_text(*(const uint64_t *)value).text);
	case KIND_TIME:
		return json_string(time_text(*(const uint64_t *)value).text);
	case KIND_DURATION:
		return json_string(duration_text(*(const uint64_t *)value).text);
	case KIND_ENUM:
		return json_string(enum_name(field->names, *(const int *)value));
	case KIND_STRING:
		return json_string(text_or(*(char *const *)value, ""));
	default:
		return schema_to_json(field->schema, field_struct(field, value));
	}
}

static json_t *pairs_to_json(const struct field *field, struct field_values values)
{
	const struct field *key = &field->schema->fields[0], *value = &field->schema->fields[1];
	json_t *object = json_object();
	for (size_t i = 0; i < values.count; i++) {
		const char *pair = values.first + i * values.stride;
		json_object_set_new(object, text_or(*(char *const *)(const void *)(pair + key->offset), ""),
				    value_to_json(value, pair + value->offset));
	}
	return object;
}

static json_t *field_to_json(const struct field *field, const void *object)
{
	struct field_values values = field_values(field, object);
	if (!field->array) {
		bool unknown =
			field->kind == KIND_I32 ? *(int32_t *)(void *)values.first < 0 : field_is_zero(field, object);
		return field->optional && unknown ? json_null() : value_to_json(field, values.first);
	}
	if (field->kind == KIND_STRUCT && field->schema->is_pair)
		return pairs_to_json(field, values);
	json_t *array = json_array();
	for (size_t i = 0; i < values.count; i++)
		json_array_append_new(array, value_to_json(field, values.first + i * values.stride));
	return array;
}

json_t *schema_to_json(const struct schema *schema, const void *object)
{
	json_t *json = must_have(json_object());
	for (const struct field *field = schema->fields; field < schema->fields + schema->count; field++)
		if (field->kind != KIND_BYTES)
			json_object_set_new(json, field->name, field_to_json(field, object));
	return json;
}
