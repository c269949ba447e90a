/* Shows CPUs, sizes, modes and ratios as people write them. It is never applied to --format json. */
#pragma once

#include <jansson.h>

/* Returns a copy in which, for example, `nano_cpus: 500000000` has become `cpus: 0.5`. */
json_t *readable_document(json_t *document);

/* One side of a changed field, as text. */
struct readable_field {
	char *path, *value;
};
/* `value` is JSON text, or NULL if the field is absent on this side. */
struct readable_field readable_field(const char *path, const char *value);
void readable_field_clear(struct readable_field *field);
