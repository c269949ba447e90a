/* Key and value pairs, sorted by key so that equal sets compare equal. Also used for environments. */
#pragma once

#include "proto/schema/schema.h"

struct label {
	char *key;
	char *value;
};
typedef ARRAY(struct label) label_array;
extern const struct schema label_schema;

#define LABELS_FIELD(type, tag, member) FIELD(type, tag, member, KIND_STRUCT, .array = true, .schema = &label_schema)

const char *labels_get(const label_array *labels, const char *key);
void labels_set(label_array *labels, const char *key, const char *value);
void labels_set_all(label_array *labels, const label_array *from);
/* From KEY=VALUE; a bare KEY has the empty value. */
void labels_set_text(label_array *labels, const char *text);
bool labels_remove(label_array *labels, const char *key);
bool labels_equal(const label_array *a, const label_array *b);
void labels_clear(label_array *labels);
/* Keys are sorted, unique, not empty and free of '='. */
int labels_check(const label_array *labels, struct error *err);
int labels_check_count(size_t count, struct error *err);

/* Names of services, stacks, nodes and managers. They appear in paths and environments, so they are plain. */
int name_check(const char *what, const char *name, struct error *err);
