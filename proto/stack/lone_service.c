#include "proto/stack/lone_service.h"

#include "proto/base/text.h"
#include "proto/stack/convert.h"

#define NAME "s"

static const struct yaml_node *add_node(struct yaml_tree *tree, struct yaml_node node)
{
	return arena_copy(&tree->arena, &node, sizeof(node));
}

static const struct yaml_node *add_scalar(struct yaml_tree *tree, const char *text)
{
	return add_node(tree,
			(struct yaml_node){ YAML_SCALAR, .text = arena_copy(&tree->arena, text, strlen(text) + 1) });
}

/* Builds the tree directly, since libyaml does not take all the text that JSON can hold. */
static const struct yaml_node *add_value(struct yaml_tree *tree, json_t *value)
{
	if (json_is_string(value))
		return add_scalar(tree, json_string_value(value));
	if (json_is_number(value) || json_is_boolean(value)) {
		AUTO_FREE char *text = must_have(json_dumps(value, JSON_ENCODE_ANY));
		return add_scalar(tree, text);
	}
	struct yaml_node node = { json_is_object(value) ? YAML_MAP : json_is_array(value) ? YAML_LIST : YAML_NULL };
	node.items.items =
		arena_take(&tree->arena, (json_array_size(value) + json_object_size(value)) * sizeof(struct yaml_item));
	size_t index;
	const char *key;
	json_t *member;
	json_array_foreach(value, index, member)
		node.items.items[node.items.count++] = (struct yaml_item){ NULL, add_value(tree, member) };
	json_object_foreach(value, key, member)
		node.items.items[node.items.count++] =
			(struct yaml_item){ add_scalar(tree, key), add_value(tree, member) };
	return add_node(tree, node);
}

static char *without_service(const char *sentence)
{
	return xstrdup(text_after(sentence, "services." NAME ".") ?: text_after(sentence, "services." NAME ": ") ?: sentence);
}

int lone_service_read(json_t *service, json_t *volumes, struct service_definition *ret, string_array *warnings,
		      struct error *err)
{
	json_auto_t *file = json_pack("{s:{s:O},s:O}", "services", NAME, service, "volumes", volumes);
	AUTO(yaml_tree_clear) struct yaml_tree tree = { 0 };
	AUTO(stack_clear) struct stack stack = { .name = xstrdup(NAME), .is_literal = true };
	SCOPED(services_put, put);
	/* No release has ignored a key that came this way, so the cluster's defaults have nothing to preserve. */
	if (stack_add_tree(&stack, "", add_value(&tree, file), err) < 0 ||
	    stack_to_services(&stack, NAME, &put, err) < 0 ||
	    stack_apply_defaults(&stack, DEFAULTS_1_1, &put, err) < 0) {
		AUTO_FREE char *sentence = without_service(err->message);
		return error_set(err, -EINVAL, "%s", sentence);
	}
	ARRAY_EACH(warning, &stack.warnings)
		ARRAY_PUSH(warnings, without_service(*warning));
	*ret = put.services.items[0];
	put.services.count = 0;
	return 0;
}
