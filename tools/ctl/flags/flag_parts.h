/* Flags whose value is a list of settings. */
#pragma once

#include "proto/schema/labels.h"

/* Reads "VALUE,KEY=VALUE,SWITCH". `keys` ends with NULL, and a leading bare value is the first key's. */
int flag_parts_read(const char *text, const char *const *keys, label_array *ret, struct error *err);
const char *flag_part(const label_array *parts, const char *key, const char *fallback);
