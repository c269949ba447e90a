#include "proto/messages/exec.h"

static const struct enum_name exec_step_names[] = {
	{ EXEC_START, "start" },
	{ EXEC_READ, "read" },
	{ EXEC_WRITE, "write" },
	{ EXEC_HANG_UP, "hang-up" },
	{ EXEC_ATTACH, "attach", .since = CLUSTER_1_1 },
	{ 0 },
};

static const struct field exec_overrides_fields[] = {
	FIELD(exec_overrides, 1, user, KIND_STRING, .optional = true, .since = CLUSTER_1_1),
	FIELD(exec_overrides, 2, directory, KIND_STRING, .optional = true, .since = CLUSTER_1_1),
	FIELD(exec_overrides, 3, environment, KIND_STRUCT, .array = true, .schema = &label_schema,
	      .since = CLUSTER_1_1),
};
const struct schema exec_overrides_schema = SCHEMA(exec_overrides, exec_overrides_fields);

static const struct field copy_request_fields[] = {
	FIELD(copy_request, 1, path, KIND_STRING, .since = CLUSTER_1_1),
	FIELD(copy_request, 2, is_into_task, KIND_BOOL, .since = CLUSTER_1_1),
	FIELD(copy_request, 3, name, KIND_STRING, .optional = true, .since = CLUSTER_1_1),
	FIELD(copy_request, 4, keeps_owners, KIND_BOOL, .since = CLUSTER_1_1),
	FIELD(copy_request, 5, follows_link, KIND_BOOL, .since = CLUSTER_1_1),
};
const struct schema copy_request_schema = SCHEMA(copy_request, copy_request_fields);

static const struct field exec_request_fields[] = {
	FIELD(exec_request, 1, task, KIND_ID),
	FIELD(exec_request, 2, session, KIND_ID),
	FIELD(exec_request, 3, step, KIND_ENUM, .names = exec_step_names),
	FIELD(exec_request, 4, command, KIND_STRING, .array = true),
	FIELD(exec_request, 5, has_input, KIND_BOOL),
	FIELD(exec_request, 6, terminal, KIND_STRING, .optional = true),
	FIELD(exec_request, 7, rows, KIND_U32),
	FIELD(exec_request, 8, columns, KIND_U32),
	FIELD(exec_request, 9, input, KIND_BYTES),
	FIELD(exec_request, 10, input_at, KIND_U64),
	FIELD(exec_request, 11, input_ends, KIND_BOOL),
	FIELD(exec_request, 12, output_at, KIND_U64),
	FIELD(exec_request, 13, errors_at, KIND_U64),
	FIELD(exec_request, 14, overrides, KIND_STRUCT, .schema = &exec_overrides_schema, .since = CLUSTER_1_1),
	FIELD(exec_request, 15, copy, KIND_STRUCT, .optional = true, .schema = &copy_request_schema,
	      .since = CLUSTER_1_1),
};
const struct schema exec_request_schema = SCHEMA(exec_request, exec_request_fields);

static const struct field exec_reply_fields[] = {
	FIELD(exec_reply, 1, exit_code, KIND_I32),
	FIELD(exec_reply, 2, has_ended, KIND_BOOL),
	FIELD(exec_reply, 3, output, KIND_BYTES),
	FIELD(exec_reply, 4, errors, KIND_BYTES),
	FIELD(exec_reply, 5, input_taken, KIND_U64),
	FIELD(exec_reply, 6, is_preparing, KIND_BOOL, .since = CLUSTER_1_1),
	FIELD(exec_reply, 7, message, KIND_STRING, .optional = true, .since = CLUSTER_1_1),
};
const struct schema exec_reply_schema = SCHEMA(exec_reply, exec_reply_fields);
