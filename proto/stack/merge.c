#include "proto/stack/merge.h"

#include "proto/base/text.h"

static bool is_command(const char *key)
{
	return text_equal(key, "command") || text_equal(key, "entrypoint") || text_equal(key, "test");
}

static void apply_tags(json_t *base, json_t *over, const struct yaml_node *node)
{
	if (node->kind != YAML_MAP || (!base && !node->holds_reset))
		return;
	ARRAY_EACH(item, &node->items) {
		const char *key = item->key->text;
		if (item->value->tag || (item->value->kind == YAML_NULL && is_command(key)))
			json_object_del(base, key);
		if (item->value->tag == YAML_RESET)
			json_object_del(over, key);
		apply_tags(json_object_get(base, key), json_object_get(over, key), item->value);
	}
}

/* Whether `logging` names another driver. It is then replaced whole, since one driver's options do not suit another. */
static bool changes_driver(const char *key, json_t *old, json_t *value)
{
	json_t *before = json_object_get(old, "driver"), *after = json_object_get(value, "driver");
	return text_equal(key, "logging") && before && after && !json_equal(before, after);
}

/* Merges mappings and appends lists. Commands, and lists beneath an `x-` key, are replaced instead. */
static void merge(json_t *base, json_t *over, bool lists_grow)
{
	const char *key;
	json_t *value;
	json_object_foreach(over, key, value) {
		json_t *old = json_object_get(base, key);
		if (json_is_object(old) && json_is_object(value) && !changes_driver(key, old, value))
			merge(old, value, lists_grow && !text_after(key, "x-"));
		else if (json_is_array(old) && json_is_array(value) && lists_grow && !is_command(key))
			json_array_extend(old, value);
		else if (!json_is_object(old) || !json_is_null(value))
			json_object_set(base, key, value);
	}
}

void merge_over(json_t *base, json_t *over, const struct yaml_node *node)
{
	apply_tags(base, over, node);
	merge(base, over, true);
}

static const struct unique_list {
	const char *key;
	const char *identity[5]; /* the fields that tell items apart; none for lists of text */
} unique_lists[] = {
	{ "ports", { "host_ip", "target", "published", "protocol" } },
	{ "volumes", { "target" } },
	{ "devices", { "target" } },
	{ "secrets", { "target" } },
	{ "configs", { "target" } },
	{ "env_file", { "path" } },
	{ "cap_add" },
	{ "cap_drop" },
	{ "dns" },
	{ "dns_opt" },
	{ "dns_search" },
	{ "expose" },
	{ "extra_hosts" },
	{ "links" },
	{ "profiles" },
	{ "security_opt" },
	{ "tmpfs" },
};

static char *identity_of(const struct unique_list *list, json_t *item)
{
	if (json_is_string(item))
		return xstrdup(json_string_value(item));
	if (!json_object_get(item, "target") && json_object_get(item, "source")) /* a config's default target */
		return xasprintf("/%s ", json_string_value(json_object_get(item, "source")));
	struct buffer identity = { 0 };
	for (const char *const *field = list->identity; *field; field++) {
		json_t *value = json_object_get(item, *field);
		if (json_is_integer(value))
			buffer_printf(&identity, "%lld ", json_integer_value(value));
		else
			buffer_printf(&identity, "%s ", text_or(json_string_value(value), ""));
	}
	return buffer_take_text(&identity);
}

void merge_repeats(json_t *service)
{
	for (const struct unique_list *list = unique_lists; list < unique_lists + COUNT_OF(unique_lists); list++) {
		json_t *items = json_object_get(service, list->key), *item;
		if (json_array_size(items) < 2)
			continue;
		json_auto_t *by_identity = json_object();
		size_t index;
		json_array_foreach(items, index, item) {
			AUTO_FREE char *identity = identity_of(list, item);
			json_object_set(by_identity, identity, item);
		}
		json_array_clear(items);
		const char *identity;
		json_object_foreach(by_identity, identity, item)
			json_array_append(items, item);
	}
}
