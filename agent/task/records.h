/* What an agent keeps on disk: the file `records`, rewritten whole, and a directory a task under `tasks`. */
#pragma once

#include "proto/model/holdings.h"
#include "proto/model/service.h"

/* It is on disk before its task is started. */
struct task_record {
	uint64_t id;
	char *service;
	struct holdings held;
	char *boot_id;
	string_array cgroups;
	struct resources limits;
	hugepage_count_array hugepages;
	struct effective_qos qos;
};

struct agent_records {
	uint64_t epoch; /* of the newest state seen */
	uint64_t index;
	string_array managers;
	ARRAY(struct task_record) tasks;
};

extern const struct schema task_record_schema, agent_records_schema;

/* With no file yet, they are empty. */
int records_load(const char *data_dir, struct agent_records *ret, struct error *err);
int records_save(const char *data_dir, const struct agent_records *records, struct error *err);
