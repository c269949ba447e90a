/* Parses YAML or JSON into a tree with line numbers. Aliases and merge keys are resolved, and the size is bounded. */
#pragma once

#include "proto/base/arena.h"
#include "proto/base/buffer.h"
#include "proto/base/error.h"

enum yaml_kind { YAML_NULL, YAML_SCALAR, YAML_LIST, YAML_MAP };
/* The tags that Compose adds to YAML. A node tagged !reset is null, whatever it holds. */
enum yaml_tag { YAML_UNTAGGED, YAML_RESET, YAML_OVERRIDE };

struct yaml_item {
	const struct yaml_node *key; /* a scalar; NULL in a list */
	const struct yaml_node *value;
};

/* An alias shares its anchor's node. */
struct yaml_node {
	enum yaml_kind kind;
	unsigned line;
	char *text;
	bool is_plain;    /* not quoted */
	bool holds_reset; /* some value beneath it is tagged !reset */
	enum yaml_tag tag;
	ARRAY(struct yaml_item) items;
	size_t weight; /* its size with aliases expanded: bytes of text, and a fixed amount for each node */
	unsigned height;
};

struct yaml_tree {
	const struct yaml_node *root; /* NULL for an empty file */
	struct arena arena;           /* holds the nodes, with their texts and items */
};

/* Errors begin with "NAME:LINE: ". */
int yaml_tree_parse(const char *name, struct bytes content, struct yaml_tree *ret, struct error *err);
void yaml_tree_clear(struct yaml_tree *tree);
