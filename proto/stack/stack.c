#include "proto/stack/stack.h"

#include <ctype.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "proto/base/text.h"
#include "proto/stack/convert.h"
#include "proto/stack/env_file.h"
#include "proto/stack/files.h"
#include "proto/stack/merge.h"
#include "proto/stack/places.h"
#include "proto/stack/words.h"

#define PROJECT_VARIABLE "COMPOSE_PROJECT_NAME"
enum { DEEPEST_INCLUDE = 16 };

char *project_name(struct stack *stack, const char *given)
{
	if (stack->name)
		return xstrdup(stack->name);
	const char *chosen = stack->names_itself ? NULL : scope_look_up(&(struct scope){ stack }, PROJECT_VARIABLE);
	if (text_is_empty(chosen))
		chosen = !text_is_empty(given) ? given : stack->folder ? strrchr(stack->folder, '/') : "";
	AUTO_BUFFER struct buffer name = { 0 };
	for (const unsigned char *at = (const unsigned char *)text_or(chosen, ""); *at; at++)
		if (*at < 0x80 && (isalnum(*at) || (name.size > 0 && strchr("_-", *at))))
			buffer_printf(&name, "%c", tolower(*at));
	return xstrdup(name.size > 0 ? buffer_text(&name) : "default");
}

/* Reads `name` before the rest of the file, which may use it as the variable COMPOSE_PROJECT_NAME. */
static int define_project_variable(struct stack *stack, const char *file, const struct yaml_node *root,
				   struct error *err)
{
	const struct yaml_node *node = node_under(root, "name");
	struct reader reader = { stack, file, .err = err };
	AUTO_FREE char *given = node ? reader_text(&reader, node, "a name") : NULL;
	if (node && !given)
		return -EINVAL;
	stack->names_itself |= !scope_look_up(&(struct scope){ stack }, PROJECT_VARIABLE);
	AUTO_FREE char *name = project_name(stack, given ? given : member_text(stack->config, "name"));
	json_object_set_new(stack->variables, PROJECT_VARIABLE, json_string(name));
	return 0;
}

static void begin(struct stack *stack)
{
	if (stack->config)
		return;
	stack->config = json_object();
	stack->places = places_new();
	stack->variables = json_object();
	stack->unset = json_object();
}

/* Sets the stack's folder, which it then owns, and reads its env files. Variables that are already set win. */
static int enter_folder(struct stack *stack, char *folder, struct error *err)
{
	stack->folder = folder;
	AUTO_FREE char *usual = path_resolve(folder, ".env");
	struct stat status;
	/* Pass over a folder named .env, which is usually a Python virtual environment. */
	if (stack->env_files.count == 0 && stat(usual, &status) == 0 && !S_ISDIR(status.st_mode))
		ARRAY_PUSH(&stack->env_files, TAKE(usual));
	json_auto_t *values = json_object();
	ARRAY_EACH(path, &stack->env_files)
		if (env_file_read(stack, *path, false, NULL, values, err) < 0)
			return -EINVAL;
	json_object_update_missing(stack->variables, values);
	return 0;
}

static int read_included(struct stack *part, json_t *include, struct error *err)
{
	json_t *paths = json_object_get(include, "path"), *env_files = json_object_get(include, "env_file"), *path;
	const char *folder = member_text(include, "project_directory");
	size_t index;
	json_array_foreach(env_files, index, path)
		ARRAY_PUSH(&part->env_files, xstrdup(json_string_value(path)));
	if (folder && enter_folder(part, xstrdup(folder), err) < 0)
		return -EINVAL;
	json_array_foreach(paths, index, path)
		if (stack_add_file(part, json_string_value(path), err) < 0)
			return -EINVAL;
	return 0;
}

/* An included file is a stack of its own, with its own folder and .env. The including file is merged over it. */
static int add_included(struct stack *stack, json_t *include, struct error *err)
{
	if (!stack->folder)
		return stack_refuse(stack, "include", err, "only a stack that was read from a file can include others");
	if (stack->depth == DEEPEST_INCLUDE)
		return stack_refuse(stack, "include", err,
				    "files include one another in a circle, or more than %d deep", DEEPEST_INCLUDE);
	AUTO(stack_clear) struct stack part = { .expanded = stack->expanded, .depth = stack->depth + 1 };
	begin(&part);
	json_object_update(part.variables, stack->variables);
	if (read_included(&part, include, err) < 0) /* an error inside the file has its line already */
		return places_find(part.places, "", 0) ? -EINVAL
						       : stack_refuse(stack, "include", err, "%s", err->message);
	stack->expanded = part.expanded;
	places_add_missing(stack->places, part.places);
	ARRAY_EACH(warning, &part.warnings)
		ARRAY_PUSH(&stack->warnings, xstrdup(*warning));
	for (const struct key *section = file_keys(); section->name; section++) {
		json_t *entries = section->is_by_name ? json_object_get(part.config, section->name) : NULL, *entry;
		const char *name;
		json_object_foreach(entries, name, entry) {
			json_t *ours = member_object(stack->config, section->name),
			       *known = json_object_get(ours, name);
			if (known && !json_equal(known, entry))
				return stack_refuse(stack, "include", err,
						    "%s.%.80s is defined in two files, differently", section->name,
						    name);
			json_object_set(ours, name, entry);
		}
	}
	return 0;
}

int stack_add(struct stack *stack, const char *name, struct bytes content, struct error *err)
{
	begin(stack);
	AUTO(yaml_tree_clear) struct yaml_tree tree = { 0 };
	if (yaml_tree_parse(name, content, &tree, err) < 0)
		return -EINVAL;
	if (!tree.root)
		return error_set(err, -EINVAL, "%s:1: the file is empty; expected a mapping with services", name);
	return stack_add_tree(stack, name, tree.root, err);
}

int stack_add_tree(struct stack *stack, const char *name, const struct yaml_node *root, struct error *err)
{
	begin(stack);
	if (stack->depth > 0 && stack_count_growth(stack, root->weight, err) < 0)
		return -EINVAL;
	if (define_project_variable(stack, name, root, err) < 0)
		return -EINVAL;
	json_auto_t *config = convert_file(stack, name, root, err);
	if (!config)
		return -EINVAL;
	json_t *includes = json_object_get(config, "include");
	for (size_t i = 0; i < json_array_size(includes); i++)
		if (add_included(stack, json_array_get(includes, i), err) < 0)
			return -EINVAL;
	json_object_del(config, "include");
	merge_over(stack->config, config, root);
	return 0;
}

int stack_add_file(struct stack *stack, const char *path, struct error *err)
{
	begin(stack);
	AUTO_FREE char *absolute = path_resolve(NULL, path);
	AUTO_BUFFER struct buffer content = { 0 };
	if ((!stack->folder && enter_folder(stack, path_folder(absolute), err) < 0) ||
	    stack_file_read(stack, path, &content, err) < 0)
		return -EINVAL;
	AUTO_FREE char *name = xstrdup(text_equal(path, "-") ? "standard input" : path);
	text_mend_utf8(name);
	return stack_add(stack, name, buffer_view(&content), err);
}

void stack_clear(struct stack *stack)
{
	free(stack->name);
	free(stack->folder);
	string_array_clear(&stack->profiles);
	string_array_clear(&stack->env_files);
	json_decref(stack->variables);
	json_decref(stack->unset);
	json_decref(stack->config);
	places_free(stack->places);
	string_array_clear(&stack->warnings);
	string_array_clear(&stack->ignored);
	string_array_clear(&stack->refused);
	string_array_clear(&stack->by_defaults);
}

char *stack_sentence_about(const struct stack *stack, const char *path, const char *sentence)
{
	const struct place *place = NULL;
	for (size_t length = strlen(path) + 1; !stack->is_literal && !place && length-- > 0;)
		if (length == 0 || strchr(".[", path[length]))
			place = places_find(stack->places, path, length);
	return place ? xasprintf("%s:%u: %s: %s", place->file, place->line, path, sentence)
		     : xasprintf("%s: %s", path, sentence);
}

int stack_refuse(const struct stack *stack, const char *path, struct error *err, const char *format, ...)
{
	struct error cause;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(cause.message, sizeof(cause.message), format, arguments);
	va_end(arguments);
	AUTO_FREE char *sentence = stack_sentence_about(stack, path, cause.message);
	return error_set(err, -EINVAL, "%s", sentence);
}
