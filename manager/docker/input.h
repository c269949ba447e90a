/*
 * Reads JSON as loosely as Docker does: keys match in any case, unknown ones are ignored, and null means absent. What
 * is absent reads as zero, and so does every member of an object that is NULL. A value of the wrong type does too, and
 * the first such fault is kept, so that a reader checks once, at its end.
 */
#pragma once

#include <jansson.h>

#include "proto/schema/labels.h"

struct input {
	int code; /* 0 or -EINVAL */
	struct error err;
};

/* Keeps this fault, unless there is one already. */
void input_fail(struct input *in, const char *format, ...) PRINTF_LIKE(2, 3);

/* A member of any type, or NULL. Results are borrowed from `object`. */
json_t *input_member(const json_t *object, const char *key);
json_t *input_object(struct input *in, const json_t *object, const char *key);
json_t *input_array(struct input *in, const json_t *object, const char *key);
/* NULL for "" too. */
const char *input_text(struct input *in, const json_t *object, const char *key);
bool input_bool(struct input *in, const json_t *object, const char *key);
int64_t input_signed(struct input *in, const json_t *object, const char *key);
uint64_t input_number(struct input *in, const json_t *object, const char *key, uint64_t most);
/* These two add to `ret`, which the caller owns. */
void input_labels(struct input *in, const json_t *object, const char *key, label_array *ret);
void input_base64(struct input *in, const json_t *object, const char *key, struct buffer *ret);

/* Reads `Labels` into `ret`, but for the label of a stack, whose name it returns. That is "" outside a stack. */
const char *input_object_labels(struct input *in, const json_t *object, label_array *ret);

/* Decodes either alphabet of base64, with or without padding. */
bool base64_decode(const char *text, struct buffer *ret);

/* Reads the header X-Registry-Auth. `*ret` is NULL if it holds no login. */
int input_registry_auth(const char *header, json_t **ret, struct error *err);
