/* Prints how tasks would be shared out over nodes, for `service explain` and `stack deploy --dry-run`. */
#pragma once

#include "proto/messages/explanation.h"

/* Prints a line such as "would start 3 tasks: 2 on n1, 1 on n2", or nothing if there are no tasks. */
void print_shares(const char *verb, const node_share_array *shares);
