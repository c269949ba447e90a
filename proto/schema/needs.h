/* Which cluster version an object needs, by the `.since` of the fields and enum values that it uses. */
#pragma once

#include "proto/schema/schema.h"

struct version_need {
	uint32_t version;
	const char *what;  /* the field or command that needs it; NULL for the first version */
	const char *value; /* the field's value, if it is an enum's */
};

struct version_needs {
	struct version_need reader; /* of whoever acts on the object. Advisory fields do not count. */
	struct version_need agents; /* of every agent in the cluster */
};

struct version_needs schema_needs(const struct schema *schema, const void *object);
/* Adds one more need, of the reader and perhaps also of the agents. */
void version_needs_raise(struct version_needs *needs, struct version_need need, bool of_agents);
/* Such as "defaults 1.1 needs Paddock 1.1.0". */
void version_need_write(struct version_need need, struct buffer *out);
