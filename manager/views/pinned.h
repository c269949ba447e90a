/* The tasks that a drain leaves where they are, because their volumes are on the node. */
#pragma once

#include "store/state/state.h"

/* Counts them, and says which they are and what can be done. Returns NULL if there are none. */
char *pinned_explain(const struct state *state, const struct node_info *node, uint32_t *ret_count);
