#include "proto/model/task.h"

#include <stdarg.h>
#include <stdio.h>

#include "proto/base/text.h"

enum { EVENTS_KEPT = 16, LONGEST_EVENT = 300 };

const struct enum_name task_state_names[] = {
	{ TASK_PENDING, "pending" },
	{ TASK_ASSIGNED, "assigned" },
	{ TASK_PREPARING, "preparing" },
	{ TASK_STARTING, "starting" },
	{ TASK_RUNNING, "running" },
	{ TASK_COMPLETE, "complete" },
	{ TASK_SHUTDOWN, "shutdown" },
	{ TASK_FAILED, "failed" },
	{ TASK_REJECTED, "rejected" },
	{ TASK_ORPHANED, "orphaned" },
	{ 0 },
};
const struct enum_name desired_state_names[] = {
	{ DESIRED_RUNNING, "running" },
	{ DESIRED_SHUTDOWN, "shutdown" },
	{ DESIRED_REMOVE, "remove" },
	{ 0 },
};
const struct enum_name task_reason_names[] = {
	{ REASON_NONE, "", .since = CLUSTER_1_1 },
	{ REASON_NEVER_FITS, "never-fits", .since = CLUSTER_1_1 },
	{ REASON_STOPPED_FIRST, "stopped-first", .since = CLUSTER_1_1 },
	{ REASON_NODE_DOWN, "node-down", .since = CLUSTER_1_1 },
	{ REASON_UNHEALTHY, "unhealthy", .since = CLUSTER_1_1 },
	{ REASON_STUCK, "stuck", .since = CLUSTER_1_1 },
	{ REASON_EVICTED, "evicted", .since = CLUSTER_1_1 },
	{ REASON_PREEMPTED, "preempted", .since = CLUSTER_1_1 },
	{ REASON_OUT_OF_MEMORY, "out-of-memory", .since = CLUSTER_1_1 },
	{ REASON_PULL_FAILED, "pull-failed", .since = CLUSTER_1_1 },
	{ REASON_OVER_QUOTA, "over-quota", .since = CLUSTER_1_1 },
	{ REASON_GANG_STOPPED, "gang-stopped", .since = CLUSTER_1_1 },
	{ 0 },
};

static const struct field task_fields[] = {
	FIELD(task, 1, id, KIND_ID),
	FIELD(task, 2, service, KIND_ID),
	FIELD(task, 3, version, KIND_U32),
	FIELD(task, 4, slot, KIND_U32),
	FIELD(task, 5, pinned_node, KIND_ID),
	FIELD(task, 6, node, KIND_ID),
	FIELD(task, 7, desired, KIND_ENUM, .names = desired_state_names),
	FIELD(task, 8, state, KIND_ENUM, .names = task_state_names),
	FIELD(task, 9, message, KIND_STRING, .optional = true),
	FIELD(task, 10, held, KIND_STRUCT, .optional = true, .schema = &holdings_schema),
	FIELD(task, 11, pid, KIND_U32),
	FIELD(task, 12, exit_code, KIND_I32),
	FIELD(task, 13, created_ms, KIND_TIME),
	FIELD(task, 14, started_ms, KIND_TIME),
	FIELD(task, 15, ended_ms, KIND_TIME),
	FIELD(task, 16, not_before_ms, KIND_TIME),
	FIELD(task, 17, streak, KIND_U32),
	FIELD(task, 18, attempts_ms, KIND_TIME, .array = true),
	FIELD(task, 19, attempts, KIND_U32),
	FIELD(task, 20, cookie, KIND_STRUCT, .optional = true, .schema = &cookie_status_schema),
	FIELD(task, 21, nominated_node, KIND_ID),
	FIELD(task, 22, victims, KIND_ID, .array = true),
	FIELD(task, 23, assigned_ms, KIND_TIME),
	FIELD(task, 24, health, KIND_STRUCT, .optional = true, .schema = &health_status_schema),
	FIELD(task, 25, ready_ms, KIND_TIME),
	FIELD(task, 26, is_outgoing, KIND_BOOL),
	FIELD(task, 27, replaces, KIND_ID),
	FIELD(task, 28, left_node, KIND_ID),
	FIELD(task, 29, moves_to, KIND_ID),
	FIELD(task, 30, events, KIND_STRUCT, .array = true, .schema = &task_event_schema),
	FIELD(task, 50, addresses, KIND_STRUCT, .array = true, .schema = &task_address_schema),
	FIELD(task, 51, reason, KIND_ENUM, .names = task_reason_names, .since = CLUSTER_1_1, .advisory = true),
	FIELD(task, 52, fault, KIND_ENUM, .names = task_reason_names, .since = CLUSTER_1_1, .advisory = true),
	FIELD(task, 60, fetch, KIND_STRUCT, .optional = true, .schema = &image_fetch_schema, .since = CLUSTER_1_1),
	FIELD(task, 61, run, KIND_U32, .since = CLUSTER_1_1),
	FIELD(task, 70, stop_asked_ms, KIND_TIME, .since = CLUSTER_1_1),
	FIELD(task, 71, restart_asked_ms, KIND_TIME, .since = CLUSTER_1_1),
};
const struct schema task_schema = SCHEMA(task, task_fields);

static const struct field task_status_fields[] = {
	FIELD(task_status, 1, id, KIND_ID),
	FIELD(task_status, 2, state, KIND_ENUM, .names = task_state_names),
	FIELD(task_status, 3, message, KIND_STRING, .optional = true),
	FIELD(task_status, 4, pid, KIND_U32),
	FIELD(task_status, 5, exit_code, KIND_I32),
	FIELD(task_status, 6, cookie, KIND_STRUCT, .optional = true, .schema = &cookie_status_schema),
	FIELD(task_status, 7, health, KIND_STRUCT, .optional = true, .schema = &health_status_schema),
	FIELD(task_status, 10, image_digest, KIND_STRING, .optional = true),
	FIELD(task_status, 11, fault, KIND_ENUM, .names = task_reason_names, .since = CLUSTER_1_1, .advisory = true),
	FIELD(task_status, 15, reason, KIND_ENUM, .names = task_reason_names, .since = CLUSTER_1_1, .advisory = true),
	FIELD(task_status, 20, image_warning, KIND_STRING, .optional = true, .since = CLUSTER_1_1, .advisory = true),
	FIELD(task_status, 21, fetch, KIND_STRUCT, .optional = true, .schema = &image_fetch_schema,
	      .since = CLUSTER_1_1, .advisory = true),
	FIELD(task_status, 30, start_warning, KIND_STRING, .optional = true, .since = CLUSTER_1_1, .advisory = true),
	FIELD(task_status, 35, shrink, KIND_STRUCT, .optional = true, .schema = &shrink_answer_schema,
	      .since = CLUSTER_1_1, .advisory = true),
};
const struct schema task_status_schema = SCHEMA(task_status, task_status_fields);

const struct holdings *task_held(const struct task *task)
{
	static const struct holdings nothing;
	return task->held ?: &nothing;
}

void task_take_holdings(struct task *task, struct holdings *held)
{
	schema_free(&holdings_schema, TAKE(task->held));
	if (schema_is_zero(&holdings_schema, held))
		return;
	task->held = xmemdup(held, sizeof(*held));
	*held = (struct holdings){ 0 };
}

bool task_has_only_started(const struct task *task)
{
	return task->state > TASK_ASSIGNED && task_is_staying(task);
}

void task_add_event(struct task *task, uint64_t time_ms, const char *format, ...)
{
	char text[2 * LONGEST_EVENT];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (task->events.count >= EVENTS_KEPT) {
		free(task->events.items->message);
		ARRAY_REMOVE(&task->events, task->events.items);
	}
	*ARRAY_ADD(&task->events) = (struct task_event){ time_ms, xstrdup(text_shorten(text, LONGEST_EVENT)) };
}
