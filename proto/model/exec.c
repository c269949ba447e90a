#include "proto/model/exec.h"

static const struct field exec_request_fields[] = {
	FIELD(exec_request, 1, task, KIND_ID),
};
const struct schema exec_request_schema = SCHEMA(exec_request, exec_request_fields);

static const struct field exec_reply_fields[] = {
	FIELD(exec_reply, 1, exit_code, KIND_I32),
};
const struct schema exec_reply_schema = SCHEMA(exec_reply, exec_reply_fields);
