/* Writes objects as JSON, by their field tables. */
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/schema/schema.h"

static json_t *struct_to_json(const struct schema *schema, const void *object, bool brief);

static json_t *value_to_json(const struct field *field, const void *value, bool brief)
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
		return struct_to_json(field->schema, field_struct(field, value), brief);
	}
}

static json_t *pairs_to_json(const struct field *field, struct field_values values)
{
	const struct field *key = &field->schema->fields[0], *value = &field->schema->fields[1];
	json_t *object = json_object();
	for (size_t i = 0; i < values.count; i++) {
		const char *pair = values.first + i * values.stride;
		json_object_set_new(object, text_or(*(char *const *)(const void *)(pair + key->offset), ""),
				    value_to_json(value, pair + value->offset, false));
	}
	return object;
}

static bool is_empty(const struct field *field, const void *object)
{
	if (field->kind == KIND_I32 && field->optional)
		return *(const int32_t *)(const void *)field_values(field, object).first < 0;
	return field_is_zero(field, object);
}

static json_t *field_to_json(const struct field *field, const void *object, bool brief)
{
	struct field_values values = field_values(field, object);
	if (!field->array)
		return field->optional && is_empty(field, object) ? json_null()
								  : value_to_json(field, values.first, brief);
	if (field->kind == KIND_STRUCT && field->schema->is_pair)
		return pairs_to_json(field, values);
	json_t *array = json_array();
	for (size_t i = 0; i < values.count; i++)
		json_array_append_new(array, value_to_json(field, values.first + i * values.stride, brief));
	return array;
}

static json_t *struct_to_json(const struct schema *schema, const void *object, bool brief)
{
	json_t *json = must_have(json_object());
	for (const struct field *field = schema->fields; field < schema->fields + schema->count; field++)
		if (field->kind != KIND_BYTES && !(brief && is_empty(field, object)))
			json_object_set_new(json, field->name, field_to_json(field, object, brief));
	return json;
}

json_t *schema_to_json(const struct schema *schema, const void *object)
{
	return struct_to_json(schema, object, false);
}

json_t *schema_to_brief_json(const struct schema *schema, const void *object)
{
	return struct_to_json(schema, object, true);
}
