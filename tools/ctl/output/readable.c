#include "tools/ctl/output/readable.h"

#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/model/rollout.h"

static json_t *as_fraction(json_int_t number, json_int_t per_unit)
{
	return number % per_unit == 0 ? json_integer(number / per_unit) : json_real((double)number / (double)per_unit);
}

/* Replaces the end of the name in place. The new ending is never the longer one. */
static bool replace_ending(char *name, const char *ending, const char *replacement)
{
	size_t length = strlen(name), size = strlen(ending);
	if (length < size || !text_equal(name + length - size, ending))
		return false;
	memcpy(name + length - size, replacement, strlen(replacement) + 1);
	return true;
}

/*
 * Returns a member's readable value, and takes the unit off its name. Only integers change, so users' labels and
 * variables, which are strings, stay as they are whatever they are called.
 */
static json_t *readable_member(char *name, json_t *value)
{
	if (!json_is_integer(value))
		return readable_document(value);
	json_int_t number = json_integer_value(value);
	if (replace_ending(name, "nano_cpus", "cpus"))
		return as_fraction(number, NANO_PER_CPU);
	if (replace_ending(name, "max_failures_per_million", "max_failure_ratio"))
		return as_fraction(number, PER_MILLION);
	if (number == INT64_MAX)
		return json_string("unlimited");
	if (replace_ending(name, "_bytes", "") || text_equal(name, "size"))
		return number <= 0 ? json_incref(value) : json_string(size_text((uint64_t)number).text);
	return text_equal(name, "mode") ? json_sprintf("%04llo", (unsigned long long)number) : json_incref(value);
}

json_t *readable_document(json_t *document)
{
	const char *key;
	size_t index;
	json_t *value, *copy = json_is_object(document) ? json_object() : json_copy(document);
	json_object_foreach(document, key, value) {
		AUTO_FREE char *name = xstrdup(key);
		json_t *readable = readable_member(name, value);
		json_object_set_new(copy, json_object_get(document, name) ? key : name, readable);
	}
	json_array_foreach(document, index, value)
		json_array_set_new(copy, index, readable_document(value));
	return copy;
}

struct readable_field readable_field(const char *path, const char *value)
{
	struct readable_field field = { xstrdup(path) };
	json_auto_t *parsed = value ? json_loads(value, JSON_DECODE_ANY, NULL) : NULL;
	if (!parsed) {
		field.value = value ? xstrdup(value) : NULL;
		return field;
	}
	char *dot = strrchr(field.path, '.');
	json_auto_t *readable = readable_member(dot ? dot + 1 : field.path, parsed);
	field.value =
		json_is_integer(parsed) && json_is_string(readable)
			? xstrdup(json_string_value(readable))
			: must_have(json_dumps(readable, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15)));
	return field;
}

void readable_field_clear(struct readable_field *field)
{
	free(field->path);
	free(field->value);
}
