/* Compose's rules for one file over another, and for a service over the one that it extends. */
#pragma once

#include <jansson.h>

#include "tools/stack/yaml_tree.h"

/* `over` is what `node` was converted to; the node has the !reset and !override tags. */
void merge_over(json_t *base, json_t *over, const struct yaml_node *node);
/* Of a service's ports, mounts and the like that mean the same thing, keeps the last, in the place of the first. */
void merge_repeats(json_t *service);
