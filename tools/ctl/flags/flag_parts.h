/* Parses a flag's value that has several parts, separated by commas. */
#pragma once

#include "proto/schema/labels.h"

/* Reads "VALUE,KEY=VALUE,SWITCH". `keys` ends with NULL, and a leading bare value is the first key's. */
int flag_parts_read(const char *text, const char *const *keys, label_array *ret, struct error *err);
/* Returns one part's value, or `fallback` if it was not given. */
/* The same for parts that are split already. It cuts each at its `=`. */
int flag_parts_read_list(const string_array *texts, const char *const *keys, label_array *ret, struct error *err);
const char *flag_part(const label_array *parts, const char *key, const char *fallback);
