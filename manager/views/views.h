/* Tasks and nodes as people see them. */
#pragma once

#include "proto/messages/views.h"
#include "store/state/state.h"

/* Where it is, or in a global service is to be. NULL if that is not known. */
const char *view_node_name(const struct state *state, const struct task *task);
void view_task(const struct state *state, const struct task_info *info, struct task_view *ret);
void view_node(const struct state *state, const struct node_info *info, struct node_view *ret);
void view_timeline(const struct task_info *info, task_event_array *ret);
