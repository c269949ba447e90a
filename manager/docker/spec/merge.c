#include "manager/docker/spec/merge.h"

#include "proto/base/text.h"
#include "proto/stack/setting_labels.h"

/* The same struct, or the same member, in each of the three specs. */
struct sides {
	char *ours;
	const char *shown, *posted;
};

/* The lists whose items are merged one by one and keep their order, with the members that tell which item is which. */
static const struct keyed_list {
	const struct schema *schema;
	const char *identity[2];
} keyed_lists[] = {
	{ &port_schema, { "target", "protocol" } },
	{ &container_mount_schema, { "target" } },
	{ &document_use_schema, { "target" } },
	{ &attachment_schema, { "network" } },
};

/* The lists of text whose order means nothing. Clients sort some, and cannot show all of others. */
static const char *const unordered_lists[] = { "aliases",     "cap_add",   "cap_drop", "constraints",
					       "extra_hosts", "group_add", "options",  "security_opt" };

static void merge_struct(const struct schema *schema, struct sides sides, const char *key,
			 const string_array *setting_keys);

bool key_is_within(const char *key, const char *outer)
{
	const char *rest = text_after(key, outer);
	return rest && (!*rest || *rest == '.');
}

static bool fields_equal(const struct field *field, const void *a, const void *b)
{
	return schema_equal(&(struct schema){ .fields = field, .count = 1 }, a, b);
}

static void take_posted(const struct field *field, struct sides sides)
{
	struct field alone = *field;
	alone.offset = 0;
	struct schema schema = { .size = field->size, .fields = &alone, .count = 1 };
	schema_clear(&schema, sides.ours + field->offset);
	schema_copy(&schema, sides.ours + field->offset, sides.posted + field->offset);
}

void labels_merge(label_array *labels, const label_array *shown, const label_array *posted)
{
	ARRAY_EACH(label, shown)
		if (!labels_get(posted, label->key))
			labels_remove(labels, label->key);
	ARRAY_EACH(label, posted) {
		const char *before = labels_get(shown, label->key);
		if (!before || strcmp(before, label->value) != 0)
			labels_set(labels, label->key, label->value);
	}
}

/*
 * Whether an entry of our spec is the one that the client was shown. They may differ in a capability's prefix and case,
 * or in an option's value.
 */
static bool is_same_entry(const char *ours, const char *shown)
{
	size_t name = strcspn(shown, "=");
	bool is_option = text_after(shown, "size=") || text_after(shown, "mode=") || text_after(shown, "seccomp=");
	const char *bare = strncasecmp(ours, "CAP_", 4) == 0 ? ours + 4 : ours;
	bool is_capability = capabilities_of(&(string_array){ (char **)&shown, 1 }) != 0;
	return is_option       ? strncmp(ours, shown, name + 1) == 0
	       : is_capability ? strcasecmp(bare, shown) == 0
			       : text_equal(ours, shown);
}

static void merge_unordered(string_array *ours, const string_array *shown, const string_array *posted)
{
	ARRAY_EACH(text, shown) {
		for (size_t i = text_listed(posted, *text) ? 0 : ours->count; i-- > 0;) {
			if (is_same_entry(ours->items[i], *text)) {
				free(ours->items[i]);
				ARRAY_REMOVE(ours, &ours->items[i]);
			}
		}
	}
	ARRAY_EACH(text, posted)
		if (!text_listed(shown, *text) && !text_listed(ours, *text))
			ARRAY_PUSH(ours, xstrdup(*text));
}

static bool is_same_item(const struct keyed_list *list, const void *a, const void *b)
{
	for (const struct field *field = list->schema->fields; field < list->schema->fields + list->schema->count;
	     field++)
		if ((text_equal(field->name, list->identity[0]) || text_equal(field->name, list->identity[1])) &&
		    !fields_equal(field, a, b))
			return false;
	return true;
}

typedef ARRAY(const char *) item_array;

/* For each of `items`, finds its counterpart in `others`, or NULL. Equal items pair up first, and then those of one
 * identity. */
static item_array pair_up(const struct keyed_list *list, struct field_values items, struct field_values others)
{
	item_array pairs = { 0 };
	AUTO_FREE bool *is_taken = xcalloc(others.count + 1, sizeof(bool));
	while (pairs.count < items.count)
		ARRAY_PUSH(&pairs, NULL);
	for (int pass = 0; pass < 2; pass++) {
		for (size_t i = 0; i < items.count; i++) {
			for (size_t j = 0; !pairs.items[i] && j < others.count; j++) {
				const char *item = items.first + i * items.stride,
					   *other = others.first + j * others.stride;
				if (is_taken[j] || !(pass == 0 ? schema_equal(list->schema, item, other)
							       : is_same_item(list, item, other)))
					continue;
				pairs.items[i] = other;
				is_taken[j] = true;
			}
		}
	}
	return pairs;
}

static void merge_items(const struct keyed_list *list, const struct field *field, struct sides sides)
{
	struct field_values ours = field_values(field, sides.ours), shown = field_values(field, sides.shown),
			    posted = field_values(field, sides.posted);
	AUTO_ARRAY item_array shown_as = pair_up(list, ours, shown);
	AUTO_ARRAY item_array posted_as = pair_up(list, shown, posted);
	AUTO_FREE bool *is_merged = xcalloc(posted.count + 1, sizeof(bool));
	any_array merged = { 0 };
	for (size_t i = 0; i < ours.count; i++) {
		char *item = ours.first + i * ours.stride;
		const char *before = shown_as.items[i],
			   *after = before ? posted_as.items[(size_t)(before - shown.first) / shown.stride] : NULL;
		if (after) {
			merge_struct(list->schema, (struct sides){ item, before, after }, NULL, &(string_array){ 0 });
			is_merged[(size_t)(after - posted.first) / posted.stride] = true;
		}
		if (after || !before)
			memcpy(array_add(&merged, ours.stride), item, ours.stride);
		else
			schema_clear(list->schema, item);
	}
	for (size_t i = 0; i < posted.count; i++)
		if (!is_merged[i])
			schema_copy(list->schema, array_add(&merged, posted.stride), posted.first + i * posted.stride);
	free(ours.first);
	*(any_array *)(void *)(sides.ours + field->offset) = merged;
}

static void merge_list(const struct field *field, struct sides sides)
{
	void *ours = sides.ours + field->offset;
	const void *shown = sides.shown + field->offset, *posted = sides.posted + field->offset;
	if (field->schema == &label_schema)
		return labels_merge(ours, shown, posted);
	for (size_t i = 0; i < COUNT_OF(keyed_lists); i++)
		if (field->schema == keyed_lists[i].schema)
			return merge_items(&keyed_lists[i], field, sides);
	for (size_t i = 0; i < COUNT_OF(unordered_lists); i++)
		if (field->kind == KIND_STRING && text_equal(field->name, unordered_lists[i]))
			return merge_unordered(ours, shown, posted);
	take_posted(field, sides);
}

/* An optional struct that is no longer posted goes whole, along with the members that Docker cannot show. */
static void merge_inner(const struct field *field, struct sides sides, const char *key,
			const string_array *setting_keys)
{
	AUTO_FREE char *nothing = xcalloc(1, field->schema->size);
	struct sides inner = { field_struct(field, sides.ours + field->offset),
			       field_struct(field, sides.shown + field->offset),
			       field_struct(field, sides.posted + field->offset) };
	if (inner.ours && inner.posted) {
		inner.shown = inner.shown ?: nothing;
		merge_struct(field->schema, inner, key, setting_keys);
	} else if (!fields_equal(field, sides.shown, sides.posted)) {
		take_posted(field, sides);
	}
}

/* The settings that have a syntax of their own have no key in their rows, but are named after it. */
static char *key_of(const struct schema *schema, const struct field *field, const char *parent)
{
	const char *own = field_setting(field)->key;
	if (own)
		return parent ? xasprintf("%s.%s", parent, own) : xstrdup(own);
	bool may_be_ours = field->kind == KIND_STRUCT &&
			   (schema == &placement_schema || (schema == &service_spec_schema && field->array));
	return may_be_ours ? xasprintf(OUR_KEY ".%s", field->name) : NULL;
}

static bool is_listed_setting(const char *key, const string_array *setting_keys)
{
	ARRAY_EACH(listed, setting_keys)
		if (key && (key_is_within(key, *listed) || key_is_within(*listed, key)))
			return true;
	return false;
}

static void merge_struct(const struct schema *schema, struct sides sides, const char *key,
			 const string_array *setting_keys)
{
	for (const struct field *field = schema->fields; field < schema->fields + schema->count; field++) {
		AUTO_FREE char *own = key_of(schema, field, key);
		bool has_key = field_setting(field)->key;
		if (is_listed_setting(own, setting_keys))
			take_posted(field, sides);
		else if (has_key && label_is_setting(own))
			continue;
		else if (field->kind == KIND_STRUCT && !field->array)
			merge_inner(field, sides, has_key ? own : key, setting_keys);
		else if (!fields_equal(field, sides.shown, sides.posted))
			(field->array ? merge_list : take_posted)(field, sides);
	}
}

void spec_merge(struct service_spec *spec, const struct service_spec *shown, const struct service_spec *posted,
		const string_array *setting_keys)
{
	merge_struct(&service_spec_schema, (struct sides){ (char *)spec, (const char *)shown, (const char *)posted },
		     NULL, setting_keys);
}
