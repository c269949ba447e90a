#include "proto/base/yaml_tree.h"

#include <jansson.h>
#include <yaml.h>

#include "proto/base/text.h"
#include "proto/base/units.h"

enum { DEEPEST = 48, NODE_WEIGHT = 32, MOST_KEYS_UNINDEXED = 16 };
#define HEAVIEST (64 * MIB)

struct builder {
	const char *name;
	struct bytes content;
	yaml_parser_t parser;
	yaml_event_t event;
	struct yaml_tree *tree;
	ARRAY(const struct yaml_node *) anchored;
	json_t *anchors;     /* maps a name to an index in `anchored` */
	struct buffer items; /* of the lists and mappings that are being read, the innermost last */
	size_t merged;       /* items that merge keys have copied */
	struct error *err;
};

#define REFUSE(builder, line, format, ...)                                                                             \
	error_set((builder)->err, -EINVAL, "%s:%u: " format, (builder)->name, line, ##__VA_ARGS__)

/* Names the damage that an editor or a chat window may have done to a line, which libyaml's message would not. */
static const char *likely_cause(struct bytes content, unsigned line)
{
	const char *at = (const char *)content.data;
	for (; at && line > 1; line--) {
		at = strchr(at, '\n');
		at = at ? at + 1 : NULL;
	}
	AUTO_FREE char *text = xstrndup(at, at ? strcspn(at, "\n") : 0);
	if (text[strspn(text, " ")] == '\t')
		return "a tab is used as indentation; YAML needs spaces";
	if (text_after(text, "```"))
		return "this is a Markdown code fence, not YAML; remove it";
	return strstr(text, "\xc2\xa0") ? "this line has a no-break space; YAML needs ordinary ones" : NULL;
}

static int refuse_syntax(const struct builder *builder)
{
	const yaml_parser_t *parser = &builder->parser;
	unsigned line = (unsigned)parser->problem_mark.line + 1;
	if (parser->error == YAML_READER_ERROR) {
		for (size_t at = 0; at < MIN(parser->problem_offset, builder->content.size); at++)
			line += builder->content.data[at] == '\n';
		return REFUSE(builder, line, "%s; expected text in UTF-8, or UTF-16 with a byte order mark",
			      parser->problem);
	}
	/* Look at the line before too, since the parser often fails only on the next one. */
	for (unsigned suspect = line; suspect > 0 && suspect + 2 > line; suspect--)
		if (likely_cause(builder->content, suspect))
			return REFUSE(builder, suspect, "%s", likely_cause(builder->content, suspect));
	if (parser->context)
		return REFUSE(builder, line, "%s, %s from line %zu", parser->problem, parser->context,
			      parser->context_mark.line + 1);
	return REFUSE(builder, line, "%s", text_or(parser->problem, "not YAML"));
}

static int advance(struct builder *builder)
{
	yaml_event_delete(&builder->event);
	return yaml_parser_parse(&builder->parser, &builder->event) ? 0 : refuse_syntax(builder);
}

static unsigned line_now(const struct builder *builder)
{
	return (unsigned)builder->event.start_mark.line + 1;
}

/* The items so far of the innermost list or mapping that is being read. */
static const struct yaml_item *open_items(const struct builder *builder, const struct yaml_node *node)
{
	return node->items.count > 0
		       ? (const struct yaml_item *)(builder->items.data + builder->items.size) - node->items.count
		       : NULL;
}

static int add_item(struct builder *builder, struct yaml_node *node, struct yaml_item item)
{
	buffer_add(&builder->items, &item, sizeof(item));
	node->items.count++;
	node->holds_reset |= item.value->holds_reset || item.value->tag == YAML_RESET;
	node->weight += item.value->weight + (item.key ? item.key->weight : 0);
	node->height = MAX(node->height, item.value->height + 1);
	if (node->weight > HEAVIEST)
		return REFUSE(builder, line_now(builder), "its aliases expand to more than %s",
			      size_text(HEAVIEST).text);
	return node->height > DEEPEST ? REFUSE(builder, line_now(builder), "nested more than %d deep", DEEPEST) : 0;
}

/* A mapping that is being read. */
struct open_map {
	struct yaml_node *node;
	struct yaml_item merged; /* its `<<` key, if it has one */
	json_t *index;           /* maps a key to its position; NULL while there are few */
};

static void open_map_clear(struct open_map *map)
{
	json_decref(map->index);
}

/* Returns the mapping's key with that text, or NULL. */
static const struct yaml_node *find_key(const struct builder *builder, struct open_map *map, const char *text)
{
	if (map->merged.key && strcmp(text, "<<") == 0)
		return map->merged.key;
	const struct yaml_item *items = open_items(builder, map->node);
	size_t count = map->node->items.count;
	if (count <= MOST_KEYS_UNINDEXED) {
		for (size_t i = 0; i < count; i++)
			if (strcmp(items[i].key->text, text) == 0)
				return items[i].key;
		return NULL;
	}
	map->index = map->index ?: json_object();
	for (size_t i = json_object_size(map->index); i < count; i++)
		json_object_set_new(map->index, items[i].key->text, json_integer((json_int_t)i));
	const json_t *position = json_object_get(map->index, text);
	return position ? items[json_integer_value(position)].key : NULL;
}

static int merge_map(struct builder *builder, struct open_map *map, const struct yaml_node *from, unsigned line)
{
	if (from->kind != YAML_MAP)
		return REFUSE(builder, line, "expected << to merge a mapping, or a list of them");
	builder->merged += from->items.count;
	if (builder->merged > HEAVIEST / NODE_WEIGHT)
		return REFUSE(builder, line, "its merge keys expand to more than %s", size_text(HEAVIEST).text);
	ARRAY_EACH(item, &from->items)
		if (!find_key(builder, map, item->key->text) && add_item(builder, map->node, *item) < 0)
			return -EINVAL;
	return 0;
}

/* Applies a `<<` merge key. The mapping's own keys win, and then those that were merged earlier. */
static int merge(struct builder *builder, struct open_map *map)
{
	struct yaml_item merged = map->merged;
	if (merged.value->kind != YAML_LIST)
		return merge_map(builder, map, merged.value, merged.key->line);
	ARRAY_EACH(item, &merged.value->items)
		if (merge_map(builder, map, item->value, merged.key->line) < 0)
			return -EINVAL;
	return 0;
}

static int read_node(struct builder *builder, unsigned depth, const struct yaml_node **ret);

static int read_map(struct builder *builder, unsigned depth, struct yaml_node *node)
{
	AUTO(open_map_clear) struct open_map map = { node };
	while (advance(builder) == 0) {
		if (builder->event.type == YAML_MAPPING_END_EVENT)
			return map.merged.key ? merge(builder, &map) : 0;
		struct yaml_item item;
		if (read_node(builder, depth + 1, &item.key) < 0 || advance(builder) < 0 ||
		    read_node(builder, depth + 1, &item.value) < 0)
			break;
		if (!item.key->text)
			return REFUSE(builder, item.key->line,
				      "expected a key; text that begins with { or [ needs quotes");
		const struct yaml_node *first = find_key(builder, &map, item.key->text);
		if (first)
			return REFUSE(builder, item.key->line, "the key \"%.80s\" was given on line %u already",
				      item.key->text, first->line);
		if (item.key->is_plain && text_equal(item.key->text, "<<"))
			map.merged = item;
		else if (add_item(builder, node, item) < 0)
			break;
	}
	return -EINVAL;
}

static int read_list(struct builder *builder, unsigned depth, struct yaml_node *list)
{
	while (advance(builder) == 0) {
		if (builder->event.type == YAML_SEQUENCE_END_EVENT)
			return 0;
		struct yaml_item item = { 0 };
		if (read_node(builder, depth + 1, &item.value) < 0 || add_item(builder, list, item) < 0)
			break;
	}
	return -EINVAL;
}

static bool means_null(const char *text)
{
	return !*text || strcmp(text, "~") == 0 || strcmp(text, "null") == 0 || strcmp(text, "Null") == 0 ||
	       strcmp(text, "NULL") == 0;
}

static int read_scalar(const struct builder *builder, struct yaml_node *node)
{
	const char *text = (const char *)builder->event.data.scalar.value;
	size_t length = builder->event.data.scalar.length;
	if (!text_is_utf8(text, length))
		return REFUSE(builder, node->line, "expected text without NUL characters");
	node->text = arena_copy(&builder->tree->arena, text, length + 1);
	node->is_plain = builder->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
			 (!builder->event.data.scalar.tag || node->tag);
	node->weight += length;
	node->kind = node->is_plain && means_null(text) ? YAML_NULL : YAML_SCALAR;
	return 0;
}

static int read_alias(const struct builder *builder, const struct yaml_node **ret)
{
	const char *name = (const char *)builder->event.data.alias.anchor;
	const json_t *index = json_object_get(builder->anchors, name);
	if (!index)
		return REFUSE(builder, line_now(builder), "there is no anchor &%.80s before this alias", name);
	*ret = builder->anchored.items[json_integer_value(index)];
	return 0;
}

static int read_collection(struct builder *builder, unsigned depth, struct yaml_node *node)
{
	size_t outer_size = builder->items.size;
	if ((node->kind == YAML_MAP ? read_map : read_list)(builder, depth, node) < 0)
		return -EINVAL;
	node->items.items =
		arena_copy(&builder->tree->arena, open_items(builder, node), builder->items.size - outer_size);
	buffer_truncate(&builder->items, outer_size);
	return 0;
}

static int read_node(struct builder *builder, unsigned depth, const struct yaml_node **ret)
{
	yaml_event_type_t type = builder->event.type;
	if (type == YAML_ALIAS_EVENT)
		return read_alias(builder, ret);
	if (depth > DEEPEST)
		return REFUSE(builder, line_now(builder), "nested more than %d deep", DEEPEST);
	/* Scalars, sequences and mappings all begin with an anchor and a tag. */
	const char *tag = (const char *)builder->event.data.scalar.tag;
	enum yaml_tag ours = !tag                           ? YAML_UNTAGGED
			     : text_equal(tag, "!reset")    ? YAML_RESET
			     : text_equal(tag, "!override") ? YAML_OVERRIDE
							    : YAML_UNTAGGED;
	if (tag && !ours && !text_after(tag, "tag:yaml.org,2002:"))
		return REFUSE(builder, line_now(builder),
			      "the tag %.80s is not supported; text that begins with ! needs quotes", tag);
	const char *anchor_name = (const char *)builder->event.data.scalar.anchor;
	AUTO_FREE char *anchor = anchor_name ? xstrdup(anchor_name) : NULL;

	struct yaml_node *node = arena_take(&builder->tree->arena, sizeof(*node));
	*node = (struct yaml_node){ .kind = type == YAML_MAPPING_START_EVENT ? YAML_MAP : YAML_LIST,
				    .line = line_now(builder),
				    .tag = ours,
				    .weight = NODE_WEIGHT };
	*ret = node;
	int r = type == YAML_SCALAR_EVENT ? read_scalar(builder, node) : read_collection(builder, depth, node);
	if (ours == YAML_RESET) {
		node->kind = YAML_NULL;
		node->items.count = 0;
	}
	/* The anchor is defined only once its node is complete, so that no node can contain itself. */
	if (anchor) {
		json_object_set_new(builder->anchors, anchor, json_integer((json_int_t)builder->anchored.count));
		ARRAY_PUSH(&builder->anchored, node);
	}
	return r;
}

static int read_documents(struct builder *builder)
{
	while (advance(builder) == 0) {
		if (builder->event.type == YAML_STREAM_END_EVENT)
			return 0;
		if (builder->event.type != YAML_DOCUMENT_START_EVENT)
			continue;
		const struct yaml_node *root;
		if (advance(builder) < 0 || read_node(builder, 0, &root) < 0)
			break;
		if (root->kind != YAML_NULL && builder->tree->root)
			return REFUSE(builder, root->line,
				      "a second YAML document begins here; put each in a file of its own");
		if (root->kind != YAML_NULL)
			builder->tree->root = root;
	}
	return -EINVAL;
}

int yaml_tree_parse(const char *name, struct bytes content, struct yaml_tree *ret, struct error *err)
{
	AUTO_BUFFER struct buffer terminated = { 0 };
	buffer_add(&terminated, content.data, content.size);
	struct builder builder = {
		.name = name, .content = buffer_view(&terminated), .tree = ret, .anchors = json_object(), .err = err
	};
	must_have(yaml_parser_initialize(&builder.parser) ? &builder : NULL);
	yaml_parser_set_input_string(&builder.parser, terminated.data, terminated.size);
	int r = read_documents(&builder);
	yaml_event_delete(&builder.event);
	yaml_parser_delete(&builder.parser);
	json_decref(builder.anchors);
	array_clear(&builder.anchored);
	buffer_clear(&builder.items);
	return r;
}

void yaml_tree_clear(struct yaml_tree *tree)
{
	arena_clear(&tree->arena);
}
