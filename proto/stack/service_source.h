/* Reads values from one service's long forms, which the converters have already checked. */
#pragma once

#include "proto/stack/stack.h"

/* The part of a stack that one service definition is made from. */
struct service_source {
	struct stack *stack;
	const char *stack_name; /* NULL for `stack config`, which only checks */
	const char *name;
	json_t *service;
};

/* These follow a dotted path, and return NULL or 0 if a step is missing. */
json_t *value_at(json_t *json, const char *path);
const char *text_at(json_t *json, const char *path);
char *copy_at(json_t *json, const char *path);
uint32_t count_at(json_t *json, const char *path);
/* Leaves `*ret` alone if the key is missing. */
void choice_at(json_t *json, const char *path, const struct enum_name *names, int *ret);
void add_strings(json_t *list, string_array *strings);
void add_pairs(json_t *object, label_array *pairs);

/* Sets the error, or adds a warning, with the file and line of one of the service's keys. The first returns -EINVAL. */
int source_refuse(const struct service_source *source, const char *key, const char *sentence, struct error *err);
void source_warn(const struct service_source *source, const char *key, const char *sentence);
/* Returns STACK_NAME for a service of this stack, and a copy of any other name. */
char *source_full_name(const struct service_source *source, const char *name);
