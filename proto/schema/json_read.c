/* Objects from JSON that people wrote, and the checks on what is in them. */
#include <stdarg.h>

#include "proto/base/clock.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/schema/labels.h"

static void step_into(struct flaw *flaw, const char *name)
{
	buffer_separate(&flaw->path, ".");
	buffer_add_text(&flaw->path, name);
}

int flaw_in(struct flaw *flaw, const char *member, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(flaw->err.message, sizeof(flaw->err.message), format, arguments);
	va_end(arguments);
	text_mend_utf8(flaw->err.message);
	if (member)
		step_into(flaw, member);
	return -EINVAL;
}

int flaw_tell(const struct flaw *flaw, struct error *err)
{
	return error_set(err, -EINVAL, "%s%s%s", buffer_text(&flaw->path), flaw->path.size > 0 ? ": " : "",
			 flaw->err.message);
}

void flaw_clear(struct flaw *flaw)
{
	buffer_clear(&flaw->path);
}

int schema_check(const struct schema *schema, const void *object, struct flaw *flaw)
{
	size_t path_size = flaw->path.size;
	for (const struct field *field = schema->fields; field < schema->fields + schema->count; field++) {
		if (field->kind != KIND_STRUCT)
			continue;
		struct field_values values = field_values(field, object);
		step_into(flaw, field->name);
		if (field->schema->is_pair &&
		    labels_check((const void *)((const char *)object + field->offset), &flaw->err) < 0)
			return -EINVAL;
		for (size_t i = 0, named_size = flaw->path.size; i < values.count; i++) {
			const void *member = field_struct(field, values.first + i * values.stride);
			if (field->array)
				buffer_printf(&flaw->path, "[%zu]", i);
			if (member && schema_check(field->schema, member, flaw) < 0)
				return -EINVAL;
			buffer_truncate(&flaw->path, named_size);
		}
		buffer_truncate(&flaw->path, path_size);
	}
	return schema->check ? schema->check(object, flaw) : 0;
}

/* Scalars are read from their text, so "1" and 1 are the same. NULL for a list or a mapping. */
static char *scalar_text(const json_t *json)
{
	if (json_is_string(json))
		return xstrdup(json_string_value(json));
	return json_is_object(json) || json_is_array(json)
		       ? NULL
		       : must_have(json_dumps(json, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
}

static int read_scalar(const struct field *field, const char *text, void *value, struct error *err)
{
	switch (field->kind) {
	case KIND_BOOL:
		return bool_parse(text, value, err);
	case KIND_U32:
		return count_parse(text, 0, UINT32_MAX, value, err);
	case KIND_I32:
		return field->optional ? count_parse(text, 0, INT32_MAX, value, err) : integer_parse(text, value, err);
	case KIND_U64:
		return size_parse(text, value, err);
	case KIND_ID:
		return id_parse(text, value) ? 0 : error_set(err, -EINVAL, "expected an id of 16 hexadecimal digits");
	case KIND_TIME:
		return time_parse(text, value)
			       ? 0
			       : error_set(err, -EINVAL, "expected a time such as 2026-01-31T12:00:00Z, not \"%.80s\"",
					   text);
	case KIND_DURATION:
		return duration_parse(text, value, err);
	case KIND_ENUM:
		return enum_parse(field->names, text, value, err);
	case KIND_STRING:
		*(char **)value = xstrdup(text);
		return 0;
	default:
		return error_set(err, -EINVAL, "this cannot be given in JSON");
	}
}

static int read_struct(const struct schema *schema, json_t *json, void *object, struct flaw *flaw);

static int read_value(const struct field *field, json_t *json, void *value, struct flaw *flaw)
{
	if (field->kind == KIND_STRUCT && field->optional)
		*(void **)value = xcalloc(1, field->schema->size);
	if (field->kind == KIND_STRUCT)
		return read_struct(field->schema, json, field_struct(field, value), flaw);
	AUTO_FREE char *text = json_is_null(json) ? NULL : scalar_text(json);
	return text ? read_scalar(field, text, value, &flaw->err) : flaw_in(flaw, NULL, "expected a single value");
}

static int read_pairs(json_t *json, label_array *pairs, struct flaw *flaw)
{
	const char *key;
	json_t *value;
	if (!json_is_object(json))
		return flaw_in(flaw, NULL, "expected a mapping");
	json_object_foreach(json, key, value) {
		AUTO_FREE char *text = json_is_null(value) ? xstrdup("") : scalar_text(value);
		if (!text)
			return flaw_in(flaw, key, "expected a single value");
		labels_set(pairs, key, text);
	}
	return 0;
}

static int read_field(const struct field *field, json_t *json, void *member, struct flaw *flaw)
{
	if (!field->array)
		return read_value(field, json, member, flaw);
	if (field->kind == KIND_STRUCT && field->schema->is_pair)
		return read_pairs(json, member, flaw);
	if (!json_is_array(json))
		return flaw_in(flaw, NULL, "expected a list");
	for (size_t i = 0, path_size = flaw->path.size; i < json_array_size(json); i++) {
		buffer_printf(&flaw->path, "[%zu]", i);
		if (read_value(field, json_array_get(json, i), array_add(member, field_value_size(field)), flaw) < 0)
			return -EINVAL;
		buffer_truncate(&flaw->path, path_size);
	}
	return 0;
}

static int check_known(const struct schema *schema, const char *key, struct flaw *flaw)
{
	for (const struct field *field = schema->fields; field < schema->fields + schema->count; field++)
		if (text_equal(field->name, key))
			return 0;
	AUTO(string_array_clear) string_array unsupported = { 0 };
	text_split(text_or(schema->unsupported, ""), " ", &unsupported);
	if (text_listed(&unsupported, key))
		return flaw_in(flaw, key, "this field is not supported");
	struct suggestion suggestion = { .word = key };
	for (const struct field *field = schema->fields; field < schema->fields + schema->count; field++)
		suggestion_offer(&suggestion, field->name);
	return flaw_in(flaw, key, "unknown key; %s \"%s\"%s",
		       suggestion_is_close(&suggestion) ? "did you mean" : "the nearest is", suggestion.best,
		       suggestion_is_close(&suggestion) ? "?" : "");
}

static int read_struct(const struct schema *schema, json_t *json, void *object, struct flaw *flaw)
{
	const char *key;
	json_t *value;
	if (!json_is_object(json))
		return flaw_in(flaw, NULL, "expected a mapping");
	json_object_foreach(json, key, value)
		if (check_known(schema, key, flaw) < 0)
			return -EINVAL;
	size_t path_size = flaw->path.size;
	for (const struct field *field = schema->fields; field < schema->fields + schema->count; field++) {
		void *member = (char *)object + field->offset;
		value = json_object_get(json, field->name);
		if (field->kind == KIND_I32 && field->optional)
			*(int32_t *)member = -1;
		if (!value || json_is_null(value))
			continue;
		step_into(flaw, field->name);
		if (read_field(field, value, member, flaw) < 0)
			return -EINVAL;
		buffer_truncate(&flaw->path, path_size);
	}
	return 0;
}

int schema_from_json(const struct schema *schema, json_t *json, void *ret, struct flaw *flaw)
{
	void *read = xcalloc(1, schema->size);
	int r = read_struct(schema, json, read, flaw);
	if (r == 0)
		r = schema_check(schema, read, flaw);
	if (r == 0)
		schema_copy(schema, ret, read); /* which fills in the strings that were left out */
	schema_free(schema, read);
	return r;
}
