/*
 * Writes JSON straight into a buffer, since building a tree first would take most of a listing's time. Commas are added
 * as needed. `key` is written as it is, and is NULL for an array's item or the outermost value.
 */
#pragma once

#include <jansson.h>

#include "proto/base/units.h"
#include "proto/model/object.h"

void emit_object(struct buffer *out, const char *key);
void emit_object_end(struct buffer *out);
void emit_array(struct buffer *out, const char *key);
void emit_array_end(struct buffer *out);

/* NULL is "". Bytes that are not UTF-8 become '?'. */
void emit_text(struct buffer *out, const char *key, const char *text);
/* Writes nothing for NULL or "". */
void emit_text_if_any(struct buffer *out, const char *key, const char *text);
void emit_number(struct buffer *out, const char *key, uint64_t number);
void emit_signed(struct buffer *out, const char *key, int64_t number);
void emit_bool(struct buffer *out, const char *key, bool value);
/* An id is the same 16 digits that `ctl` shows. */
void emit_id(struct buffer *out, const char *key, uint64_t id);
/* RFC 3339. */
void emit_time(struct buffer *out, const char *key, uint64_t wall_ms);
void emit_base64(struct buffer *out, const char *key, struct bytes bytes);
void emit_strings(struct buffer *out, const char *key, const string_array *strings);
/* A member whose key is a user's text. */
void emit_pair(struct buffer *out, const char *key, const char *text);
void emit_labels(struct buffer *out, const char *key, const label_array *labels);
/* `json` is a value that is JSON already. */
void emit_raw(struct buffer *out, const char *key, const char *json);
/* Adds a value or a member that these functions have written before, without its comma. */
void emit_written(struct buffer *out, struct bytes written);
void emit_tree(struct buffer *out, const char *key, const json_t *tree);

/* The label by which Docker's clients know a stack's objects. */
#define DOCKER_STACK_LABEL "com.docker.stack.namespace"
/* The object's labels, and DOCKER_STACK_LABEL if it is in a stack. */
void emit_object_labels(struct buffer *out, const char *key, const struct object *object);
/* The members that begin Docker's objects: ID, Version, CreatedAt and UpdatedAt. */
void emit_header(struct buffer *out, const struct object *object);
