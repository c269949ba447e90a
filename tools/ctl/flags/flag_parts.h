/* Parses the values that many flags share: KEY=VALUE pairs, in one value or one in each use, and a choice of names. */
#pragma once

#include "proto/base/options.h"
#include "proto/schema/labels.h"

/* Reads "VALUE,KEY=VALUE,SWITCH". `keys` ends with NULL, and a leading bare value is the first key's. */
int flag_parts_read(const char *text, const char *const *keys, label_array *ret, struct error *err);
/* The same for parts that are split already. It cuts each at its `=`. */
int flag_parts_read_list(const string_array *texts, const char *const *keys, label_array *ret, struct error *err);
/* Returns one part's value, or `fallback` if it was not given. */
const char *flag_part(const label_array *parts, const char *key, const char *fallback);

/* Sets a label for each KEY=VALUE that the option `name` was given. */
void flag_labels_read(const struct options *options, const char *name, label_array *labels);

/* Reads an option whose value is one of `names`. It leaves `*ret` alone if the option was not given. */
int option_choice(const struct options *options, const char *name, const struct enum_name *names, int *ret,
		  struct error *err);
