/* `ctl task exec`. */
#pragma once

#include "proto/model/schema.h"

struct exec_request {
	uint64_t task;
};

struct exec_reply {
	int32_t exit_code;
};

extern const struct schema exec_request_schema, exec_reply_schema;
