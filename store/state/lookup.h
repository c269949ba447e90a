/* Finding things as people name them: by name, or else by a unique prefix of the id. */
#pragma once

#include "store/state/state.h"

int lookup_service(const struct state *state, const char *name, struct service_info **ret, struct error *err);
int lookup_node(const struct state *state, const char *name, struct node_info **ret, struct error *err);
int lookup_manager(const struct state *state, const char *name, struct manager_record **ret, struct error *err);
int lookup_context(const struct state *state, const char *name, struct context **ret, struct error *err);
int lookup_team(const struct state *state, const char *name, struct team_info **ret, struct error *err);
/* A task's name is SERVICE.SLOT, or SERVICE.NODE in a global service, and means the slot's newest task. */
int lookup_task(const struct state *state, const char *name, struct task_info **ret, struct error *err);
int lookup_stack(const struct state *state, const char *name, struct error *err);
int lookup_document(const struct state *state, int kind, const char *name, struct document **ret, struct error *err);
/* These three suggest no other name when they find nothing, which saves comparing every name. */
int resolve_service(const struct state *state, const char *name, struct service_info **ret, struct error *err);
int resolve_node(const struct state *state, const char *name, struct node_info **ret, struct error *err);
int resolve_document(const struct state *state, int kind, const char *name, struct document **ret, struct error *err);
/* The slot's newest active task, or else its newest. So a failed successor does not hide the task that still runs. */
struct task_info *newest_in_slot(const struct service_info *service, uint32_t slot, uint64_t pinned_node);

/* For ARRAY_SORT of a task_array: an order that is the same on every manager, as that of a node's tasks is not. */
int tasks_compare_order(const void *left, const void *right);
