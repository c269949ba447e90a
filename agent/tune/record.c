#include "agent/tune/record.h"

#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/formats.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/schema/record_file.h"

static const struct enum_name affinity_kind_names[] = {
	{ AFFINITY_CPUSET, "cpuset" },       { AFFINITY_EXCLUSIVE, "exclusive" }, { AFFINITY_MASK, "mask" },
	{ AFFINITY_INTERRUPT, "interrupt" }, { AFFINITY_THREAD, "thread" },       { 0 },
};

static const struct field host_affinity_fields[] = {
	FIELD(host_affinity, 1, kind, KIND_ENUM, .names = affinity_kind_names),
	FIELD(host_affinity, 2, name, KIND_STRING),
	FIELD(host_affinity, 3, original, KIND_STRING),
	FIELD(host_affinity, 4, found, KIND_STRING),
	FIELD(host_affinity, 5, wanted, KIND_STRING),
	FIELD(host_affinity, 6, is_fixed, KIND_BOOL),
};
const struct schema host_affinity_schema = SCHEMA(host_affinity, host_affinity_fields);

static const struct field tuning_record_fields[] = {
	FIELD(tuning_record, 1, boot_id, KIND_STRING),
	FIELD(tuning_record, 2, cgroup, KIND_STRING, .optional = true),
	FIELD(tuning_record, 3, cpus, KIND_STRING),
	FIELD(tuning_record, 4, is_settled, KIND_BOOL),
	FIELD(tuning_record, 5, affinities, KIND_STRUCT, .array = true, .schema = &host_affinity_schema),
};
const struct schema tuning_record_schema = SCHEMA(tuning_record, tuning_record_fields);

void affinities_clear(affinity_array *affinities)
{
	ARRAY_EACH(affinity, affinities) {
		free(affinity->parent);
		free(affinity->bounds);
		schema_clear(&host_affinity_schema, affinity);
	}
	array_clear(affinities);
}

void tuning_record_clear(struct tuning_record *record)
{
	affinities_clear(&record->affinities);
	schema_clear(&tuning_record_schema, record);
	*record = (struct tuning_record){ 0 };
}

int tuning_record_load(const char *data_dir, struct tuning_record *ret, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/tuning", data_dir);
	AUTO_FREE char *boot_id = file_read_trimmed(BOOT_ID_FILE);
	int r = record_file_load(path, TUNING_FORMAT, &tuning_record_schema, ret, err);
	if (r == -EBADMSG) {
		struct error damage = *err;
		return error_set(err, r, "%s; remove it, and the host gets its CPUs back at its next boot",
				 damage.message);
	}
	if (r == 0 && !text_equal(ret->boot_id, boot_id)) {
		tuning_record_clear(ret);
		unlink(path);
	}
	return r == -ENOENT ? 0 : r;
}

int tuning_record_save(const char *data_dir, struct tuning_record *record, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/tuning", data_dir);
	if (text_is_empty(record->cpus))
		return unlink(path) < 0 && errno != ENOENT ? error_errno(err, "cannot remove %s", path) : 0;
	if (!record->boot_id)
		record->boot_id = file_read_trimmed(BOOT_ID_FILE);
	return record_file_save(path, TUNING_FORMAT, &tuning_record_schema, record, err);
}
