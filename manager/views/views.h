/* Builds the views of services, tasks and nodes that listings show. */
#pragma once

#include "proto/messages/views.h"
#include "store/state/state.h"

/* The result borrows from the state, unlike the other views, which the caller clears. */
struct service_view view_service(const struct state *state, const struct service_info *info);
/* These are not borrowed, so view_service() leaves them out. */
void view_virtual_ips(const struct state *state, const struct service_info *info, virtual_ip_view_array *ret);
void view_virtual_ips_clear(virtual_ip_view_array *views);
/* The name of the task's node, or of the node that a global service's task waits for. NULL if there is none. */
const char *view_node_name(const struct state *state, const struct task *task);
void view_task(const struct state *state, const struct task_info *info, struct task_view *ret);
void view_node(const struct state *state, const struct node_info *info, struct node_view *ret);
/* Appends what has happened to the task, in order of time. */
void view_timeline(const struct task_info *info, task_event_array *ret);
