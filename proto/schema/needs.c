#include "proto/schema/needs.h"

#include "proto/base/version.h"
#include "proto/schema/index.h"

void version_needs_raise(struct version_needs *needs, struct version_need need, bool of_agents)
{
	if (need.version > needs->reader.version)
		needs->reader = need;
	if (of_agents && need.version > needs->agents.version)
		needs->agents = need;
}

static void add_struct(struct version_needs *needs, const struct schema *schema, const void *object);

static void add_value(struct version_needs *needs, const struct field *field, const void *value)
{
	if (field->kind == KIND_STRUCT && field_struct(field, value))
		add_struct(needs, field->schema, field_struct(field, value));
	const struct enum_name *row = field->kind == KIND_ENUM ? enum_row(field->names, *(const int *)value) : NULL;
	if (row)
		version_needs_raise(needs, (struct version_need){ row->since, field->name, row->name },
				    row->needs_agents);
}

static void add_struct(struct version_needs *needs, const struct schema *schema, const void *object)
{
	if (schema->add_needs)
		schema->add_needs(object, needs);
	FIELDS_EACH(field, schema, fields_maybe_set(schema, object)) {
		if (field->advisory || field_is_zero(field, object))
			continue;
		if (field->kind == KIND_STRUCT || field->kind == KIND_ENUM) {
			struct field_values values = field_values(field, object);
			for (size_t i = 0; i < values.count; i++)
				add_value(needs, field, values.first + i * values.stride);
		}
		if (field->since > CLUSTER_1_0)
			version_needs_raise(needs, (struct version_need){ field->since, field->name },
					    field->needs_agents);
	}
}

struct version_needs schema_needs(const struct schema *schema, const void *object)
{
	struct version_needs needs = { .reader.version = CLUSTER_1_0, .agents.version = CLUSTER_1_0 };
	if (schema && object)
		add_struct(&needs, schema, object);
	return needs;
}

void version_need_write(struct version_need need, struct buffer *out)
{
	buffer_add_text(out, need.what);
	if (need.value)
		buffer_printf(out, " %s", need.value);
	buffer_printf(out, " needs Paddock %s", version_first_release(need.version));
}
