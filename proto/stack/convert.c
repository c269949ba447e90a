#include "proto/stack/convert.h"

#include <stdarg.h>

#include "proto/base/text.h"
#include "proto/stack/places.h"
#include "proto/stack/words.h"

#define LONGEST_KEY 1024 /* bounds memory, since the path of every value beneath a key repeats it */

const struct key *key_named(const struct key *keys, const char *name)
{
	for (const struct key *key = keys; key->name; key++)
		if (*key->name == *name && strcmp(key->name, name) == 0)
			return key;
	return NULL;
}

const struct yaml_node *node_under(const struct yaml_node *node, const char *name)
{
	if (node && node->kind == YAML_MAP)
		ARRAY_EACH(item, &node->items)
			if (text_equal(item->key->text, name) && item->value->kind != YAML_NULL)
				return item->value;
	return NULL;
}

json_t *member_object(json_t *object, const char *name)
{
	if (!json_object_get(object, name))
		json_object_set_new(object, name, json_object());
	return json_object_get(object, name);
}

static char *sentence_at(const struct reader *reader, const struct yaml_node *node, const char *sentence)
{
	if (reader->stack->is_literal)
		return stack_sentence_about(reader->stack, buffer_text(&reader->path), sentence);
	return xasprintf("%s:%u: %s%s%s", reader->file, node->line, buffer_text(&reader->path),
			 reader->path.size > 0 ? ": " : "", sentence);
}

void reader_warn(struct reader *reader, const struct yaml_node *node, const char *format, ...)
{
	struct error warning;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(warning.message, sizeof(warning.message), format, arguments);
	va_end(arguments);
	ARRAY_PUSH(&reader->stack->warnings, sentence_at(reader, node, warning.message));
}

json_t *reader_pass_error(struct reader *reader, const struct yaml_node *node)
{
	AUTO_FREE char *sentence = sentence_at(reader, node, reader->err->message);
	error_format(reader->err, "%s", sentence);
	return NULL;
}

json_t *reader_refuse(struct reader *reader, const struct yaml_node *node, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(reader->err->message, sizeof(reader->err->message), format, arguments);
	va_end(arguments);
	return reader_pass_error(reader, node);
}

json_t *reader_refuse_kind(struct reader *reader, const struct yaml_node *node, const char *expected)
{
	if (node->kind == YAML_SCALAR)
		return reader_refuse(reader, node, "expected %s, not \"%.80s\"", expected, node->text);
	return reader_refuse(reader, node, "expected %s, not %s", expected,
			     node->kind == YAML_NULL   ? "nothing"
			     : node->kind == YAML_LIST ? "a list"
						       : "a mapping");
}

char *reader_text(struct reader *reader, const struct yaml_node *node, const char *expected)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO(string_array_clear) string_array warnings = { 0 };
	if (node->kind != YAML_SCALAR) {
		reader_refuse_kind(reader, node, expected);
		return NULL;
	}
	if (reader->stack->is_literal || !strchr(node->text, '$'))
		return xstrdup(node->text);
	if (interpolate(&(struct scope){ reader->stack, .warnings = &warnings }, node->text, &text, reader->err) < 0) {
		reader_pass_error(reader, node);
		return NULL;
	}
	ARRAY_EACH(warning, &warnings)
		reader_warn(reader, node, "%s", *warning);
	return buffer_take_text(&text);
}

json_t *reader_list(struct reader *reader, const struct yaml_node *node, const struct key *key, converter *item)
{
	if (node->kind != YAML_LIST)
		return reader_refuse_kind(reader, node, "a list");
	json_auto_t *list = json_array();
	size_t path_size = reader->path.size;
	for (size_t i = 0; i < node->items.count; i++) {
		buffer_printf(&reader->path, "[%zu]", i);
		if (key && key->keys)
			reader_note_place(reader, node->items.items[i].value);
		if (json_array_append_new(list, item(reader, node->items.items[i].value, key)) < 0)
			return NULL;
		buffer_truncate(&reader->path, path_size);
	}
	return TAKE(list);
}

json_t *reader_one_or_list(struct reader *reader, const struct yaml_node *node, const struct key *key, converter *item)
{
	if (node->kind == YAML_LIST)
		return reader_list(reader, node, key, item);
	json_t *one = item(reader, node, key);
	return one ? json_pack("[o]", one) : NULL;
}

/* Converts the value under a mapping's key, with that key added to the reader's path meanwhile. */
static json_t *reader_descend(struct reader *reader, const struct yaml_item *item, const struct key *key,
			      converter *convert)
{
	if (strlen(item->key->text) > LONGEST_KEY)
		return reader_refuse(reader, item->key, "expected a key of at most %d bytes", LONGEST_KEY);
	size_t path_size = reader->path.size;
	buffer_separate(&reader->path, ".");
	buffer_add_text(&reader->path, item->key->text);
	if (key)
		reader_note_place(reader, item->key);
	json_t *value = convert(reader, item->value, key);
	buffer_truncate(&reader->path, path_size);
	return value;
}

json_t *reader_map(struct reader *reader, const struct yaml_node *node, const struct key *key, converter *value)
{
	if (node->kind != YAML_MAP)
		return reader_refuse_kind(reader, node, "a mapping");
	json_auto_t *object = json_object();
	ARRAY_EACH(item, &node->items)
		if (item->value->tag != YAML_RESET &&
		    json_object_set_new(object, item->key->text, reader_descend(reader, item, key, value)) < 0)
			return NULL;
	return TAKE(object);
}

void reader_note_place(struct reader *reader, const struct yaml_node *node)
{
	if (!reader->stack->is_literal)
		places_add(reader->stack->places, buffer_text(&reader->path), reader->file, node->line);
}

static json_t *scalar_as_anything(struct reader *reader, const struct yaml_node *node)
{
	AUTO_FREE char *text = reader_text(reader, node, "text");
	json_t *typed =
		text && node->is_plain && text_equal(text, node->text) ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
	return typed || !text ? typed : json_string(text);
}

json_t *as_anything(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	if (node->kind == YAML_NULL)
		return json_null();
	if (node->kind == YAML_SCALAR)
		return scalar_as_anything(reader, node);
	return (node->kind == YAML_LIST ? reader_list : reader_map)(reader, node, NULL, as_anything);
}

/* Finds the dotted path to a key of this name at any depth, to suggest when the user has put it too high. */
static char *path_below(const struct key *keys, const char *name)
{
	for (const struct key *key = keys; key && key->name; key++)
		if (text_equal(key->name, name))
			return xstrdup(name);
	for (const struct key *key = keys; key && key->name; key++) {
		AUTO_FREE char *below = key->convert == as_mapping ? path_below(key->keys, name) : NULL;
		if (below)
			return xasprintf("%s.%s", key->name, below);
	}
	return NULL;
}

/* Finds a key's row, or sets the error. An `x-` key that is not ours gets a row that accepts anything. */
static const struct key *find_key(struct reader *reader, const struct key *keys, const struct yaml_node *name)
{
	static const struct key extension = { "", as_anything };
	const struct key *known = key_named(keys, name->text);
	if (known)
		return known;
	struct suggestion suggestion = { .word = name->text }, ours = { .word = name->text };
	for (const struct key *key = keys; key->name; key++)
		suggestion_offer(&suggestion, key->name);
	suggestion_offer(&ours, OUR_KEY);
	if (text_after(name->text, "x-") && (ours.distance > 2 || keys == file_keys()))
		return &extension;
	AUTO_FREE char *below = path_below(keys, name->text);
	if (text_equal(name->text, OUR_KEY))
		reader_refuse(reader, name, OUR_KEY " belongs directly under a service");
	else if (below || suggestion_is_close(&suggestion))
		reader_refuse(reader, name, "unknown key \"%.80s\"; did you mean \"%s\"?", name->text,
			      below ? below : suggestion.best);
	else
		reader_refuse(reader, name, "unknown key \"%.80s\"; the nearest is \"%s\"", name->text,
			      suggestion.best);
	return NULL;
}

json_t *as_mapping(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	if (node->kind != YAML_MAP && node->kind != YAML_NULL)
		return reader_refuse_kind(reader, node, "a mapping");
	json_auto_t *object = json_object();
	ARRAY_EACH(item, &node->items) {
		const struct key *row = find_key(reader, key->keys, item->key);
		if (!row)
			return NULL;
		if (item->value->kind != YAML_NULL &&
		    json_object_set_new(object, item->key->text, reader_descend(reader, item, row, row->convert)) < 0)
			return NULL;
	}
	for (const struct key *row = key->keys; row->name; row++)
		if (row->is_required && !json_object_get(object, row->name))
			return reader_refuse(reader, node, "expected the key \"%s\"", row->name);
	return TAKE(object);
}

json_t *convert_file(struct stack *stack, const char *file, const struct yaml_node *root, struct error *err)
{
	struct reader reader = { .stack = stack, .file = file, .folder = stack->folder, .err = err };
	reader_note_place(&reader, root);
	json_t *config = as_mapping(&reader, root, &(struct key){ .keys = file_keys() });
	json_object_del(config, "version"); /* Compose no longer gives it a meaning */
	buffer_clear(&reader.path);
	return config;
}
