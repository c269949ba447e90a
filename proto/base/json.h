/* Small additions to Jansson. */
#pragma once

#include <jansson.h>

/* Returns NULL if the member is missing, or is not a string. */
static inline const char *member_text(const json_t *object, const char *name)
{
	return json_string_value(json_object_get(object, name));
}
