/* Reports how far a deploy, an update or a removal has come, for clients that wait on it. */
#pragma once

#include "proto/messages/views.h"
#include "store/state/state.h"

/*
 * Counts the tasks that the service should have. A global one includes those that stay on nodes that take no new task.
 */
uint32_t service_wanted(const struct state *state, const struct service_info *service);
uint32_t service_completed(const struct service_info *service);
/* Whether service_completed counts it. */
bool task_counts_as_completed(const struct task_info *task);
/* Reports progress towards `version` or, with 0, towards whatever the service is now meant to be. */
struct progress service_progress(const struct state *state, uint64_t id, uint32_t version);
/*
 * The same, but a slot that keeps failing is excused until a task of it that was placed after `since_ms` has failed
 * too. With NEVER, every failure is excused.
 */
struct progress service_progress_since(const struct state *state, uint64_t id, uint32_t version, uint64_t since_ms);

struct slot;
/* Returns why it is no use to wait longer for the slot's newest task, or NULL. */
const char *slot_why_hopeless(const struct state *state, const struct slot *slot);
/* Appends "; " and what holds up a task that has a node and does not serve yet. */
void progress_write_starting(const struct task_info *info, struct buffer *text);
