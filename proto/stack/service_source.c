#include "proto/stack/service_source.h"

#include "proto/base/text.h"

json_t *value_at(json_t *json, const char *path)
{
	while (json && *path) {
		size_t length = (size_t)(strchrnul(path, '.') - path);
		json = json_object_getn(json, path, length);
		path += length + (path[length] == '.');
	}
	return json;
}

const char *text_at(json_t *json, const char *path)
{
	return json_string_value(value_at(json, path));
}

char *copy_at(json_t *json, const char *path)
{
	return text_is_empty(text_at(json, path)) ? NULL : xstrdup(text_at(json, path));
}

uint32_t count_at(json_t *json, const char *path)
{
	return (uint32_t)json_integer_value(value_at(json, path));
}

void choice_at(json_t *json, const char *path, const struct enum_name *names, int *ret)
{
	const char *text = text_or(text_at(json, path), "");
	while (names->name && !text_equal(names->name, text))
		names++;
	if (names->name)
		*ret = names->value;
}

void add_strings(json_t *list, string_array *strings)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		ARRAY_PUSH(strings, xstrdup(json_string_value(json_array_get(list, i))));
}

void add_pairs(json_t *object, label_array *pairs)
{
	const char *key;
	json_t *value;
	json_object_foreach(object, key, value)
		if (json_is_string(value))
			labels_set(pairs, key, json_string_value(value));
}

static char *sentence_about(const struct service_source *source, const char *key, const char *sentence)
{
	AUTO_FREE char *path = xasprintf("services.%s%s%s", source->name, *key ? "." : "", key);
	return stack_sentence_about(source->stack, path, sentence);
}

int source_refuse(const struct service_source *source, const char *key, const char *sentence, struct error *err)
{
	AUTO_FREE char *whole = sentence_about(source, key, sentence);
	return error_set(err, -EINVAL, "%s", whole);
}

void source_warn(const struct service_source *source, const char *key, const char *sentence)
{
	if (source->stack_name)
		ARRAY_PUSH(&source->stack->warnings, sentence_about(source, key, sentence));
}

char *source_full_name(const struct service_source *source, const char *name)
{
	bool is_ours = source->stack_name && !source->stack->is_literal &&
		       json_object_get(value_at(source->stack->config, "services"), name);
	return is_ours ? xasprintf("%s_%s", source->stack_name, name) : xstrdup(name);
}
