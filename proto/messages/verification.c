#include "proto/messages/verification.h"

static const struct field task_request_fields[] = {
	FIELD(task_request, 1, task, KIND_ID),
};
const struct schema task_request_schema = SCHEMA(task_request, task_request_fields);

static const struct field thread_reading_fields[] = {
	FIELD(thread_reading, 1, pid, KIND_U32),      FIELD(thread_reading, 2, tid, KIND_U32),
	FIELD(thread_reading, 3, name, KIND_STRING),  FIELD(thread_reading, 4, cpus, KIND_STRING),
	FIELD(thread_reading, 5, mems, KIND_STRING),  FIELD(thread_reading, 6, cookie, KIND_U64, .optional = true),
	FIELD(thread_reading, 7, matches, KIND_BOOL),
};
const struct schema thread_reading_schema = SCHEMA(thread_reading, thread_reading_fields);

static const struct field device_reading_fields[] = {
	FIELD(device_reading, 1, address, KIND_STRING),
	FIELD(device_reading, 2, numa, KIND_I32, .optional = true),
	FIELD(device_reading, 3, matches, KIND_BOOL),
};
const struct schema device_reading_schema = SCHEMA(device_reading, device_reading_fields);

static const struct field verification_fields[] = {
	FIELD(verification, 1, id, KIND_ID),
	FIELD(verification, 2, service, KIND_STRING),
	FIELD(verification, 3, node, KIND_STRING),
	FIELD(verification, 4, exclusive, KIND_BOOL),
	FIELD(verification, 5, cpus, KIND_STRING),
	FIELD(verification, 6, mems, KIND_STRING),
	FIELD(verification, 7, core_sched, KIND_STRUCT, .optional = true, .schema = &cookie_status_schema),
	FIELD(verification, 8, threads, KIND_STRUCT, .array = true, .schema = &thread_reading_schema),
	FIELD(verification, 9, devices, KIND_STRUCT, .array = true, .schema = &device_reading_schema),
	FIELD(verification, 10, numa_nodes, KIND_STRING),
	FIELD(verification, 11, aligned, KIND_BOOL),
	FIELD(verification, 12, mismatches, KIND_STRING, .array = true),
};
const struct schema verification_schema = SCHEMA(verification, verification_fields);
