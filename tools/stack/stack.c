#include "tools/stack/stack.h"

#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "tools/stack/convert.h"

#define LARGEST_FILE (8 * MIB)

/* A port is the same port in another mode. */
static bool is_same_item(json_t *a, json_t *b, bool are_ports)
{
	static const char *const port_identity[] = { "host_ip", "target", "published", "protocol" };
	for (size_t i = 0; are_ports && i < COUNT_OF(port_identity); i++) {
		json_t *left = json_object_get(a, port_identity[i]), *right = json_object_get(b, port_identity[i]);
		if ((left || right) && !json_equal(left, right))
			return false;
	}
	return are_ports || json_equal(a, b);
}

static void merge_list(json_t *list, json_t *more, bool are_ports)
{
	size_t known = json_array_size(list), index;
	json_t *item;
	json_array_foreach(more, index, item) {
		size_t at = 0;
		while (at < known && !is_same_item(json_array_get(list, at), item, are_ports))
			at++;
		if (at < known)
			json_array_set(list, at, item);
		else
			json_array_append(list, item);
	}
}

/* Compose's rules: mappings merge and lists grow, but for commands and the lists inside extensions. */
static void merge(json_t *base, json_t *over, bool lists_grow)
{
	const char *key;
	json_t *value;
	json_object_foreach(over, key, value) {
		json_t *old = json_object_get(base, key);
		bool is_command =
			text_equal(key, "command") || text_equal(key, "entrypoint") || text_equal(key, "test");
		if (json_is_object(old) && json_is_object(value))
			merge(old, value, lists_grow && !text_after(key, "x-"));
		else if (json_is_array(old) && json_is_array(value) && lists_grow && !is_command)
			merge_list(old, value, text_equal(key, "ports"));
		else
			json_object_set(base, key, value);
	}
}

int stack_add(struct stack *stack, const char *name, struct bytes content, struct error *err)
{
	if (!stack->config) {
		stack->config = json_object();
		stack->places = json_object();
	}
	AUTO(yaml_tree_clear) struct yaml_tree tree = { 0 };
	if (yaml_tree_parse(name, content, &tree, err) < 0)
		return -EINVAL;
	if (!tree.root)
		return error_set(err, -EINVAL, "%s:1: the file is empty; expected a mapping with services", name);
	json_auto_t *config = convert_file(stack, name, tree.root, err);
	if (!config)
		return -EINVAL;
	merge(stack->config, config, true);
	return 0;
}

int stack_add_file(struct stack *stack, const char *path, struct error *err)
{
	AUTO_BUFFER struct buffer content = { 0 };
	bool is_input = text_equal(path, "-");
	AUTO_FREE char *name = xstrdup(is_input ? "standard input" : path);
	text_mend_utf8(name);
	if ((is_input ? file_read_fd(STDIN_FILENO, name, LARGEST_FILE, &content, err)
		      : file_read(path, LARGEST_FILE, &content, err)) < 0)
		return -EINVAL;
	return stack_add(stack, name, buffer_view(&content), err);
}

static json_t *with_dollars_doubled(json_t *json)
{
	const char *key;
	size_t index;
	json_t *value;
	if (json_is_string(json)) {
		AUTO_BUFFER struct buffer text = { 0 };
		for (const char *at = json_string_value(json); *at; at++)
			buffer_add(&text, *at == '$' ? "$$" : at, *at == '$' ? 2 : 1);
		return json_string(buffer_text(&text));
	}
	json_t *copy = json_copy(json);
	json_object_foreach(json, key, value)
		json_object_set_new(copy, key, with_dollars_doubled(value));
	json_array_foreach(json, index, value)
		json_array_set_new(copy, index, with_dollars_doubled(value));
	return copy;
}

json_t *stack_printable(const struct stack *stack)
{
	return with_dollars_doubled(stack->config);
}

void stack_clear(struct stack *stack)
{
	json_decref(stack->config);
	json_decref(stack->places);
	string_array_clear(&stack->warnings);
	string_array_clear(&stack->ignored);
	string_array_clear(&stack->refused);
}

char *stack_sentence_about(const struct stack *stack, const char *path, const char *sentence)
{
	size_t length = strlen(path);
	while (length > 0 && !(strchr(".[", path[length]) && json_object_getn(stack->places, path, length)))
		length--;
	return xasprintf("%s: %s: %s", json_string_value(json_object_getn(stack->places, path, length)), path,
			 sentence);
}
