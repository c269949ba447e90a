/* One service in a stack's long forms, whose values are known to be well-formed. For this folder only. */
#pragma once

#include "tools/stack/stack.h"

struct source {
	struct stack *stack;
	const char *stack_name; /* NULL when only checking */
	const char *name;
	json_t *service;
};

/* These follow a dotted path, and give NULL or 0 if a step is missing. */
json_t *value_at(json_t *json, const char *path);
const char *text_at(json_t *json, const char *path);
char *copy_at(json_t *json, const char *path);
uint32_t count_at(json_t *json, const char *path);
/* Leaves `*ret` alone if the key is missing. */
void choice_at(json_t *json, const char *path, const struct enum_name *names, int *ret);
void add_strings(json_t *list, string_array *strings);
void add_pairs(json_t *object, label_array *pairs);
/* For sorting a string_array. */
int compare_texts(const void *a, const void *b);

/* With the place of one of the service's keys. The first returns -EINVAL. */
int source_refuse(const struct source *source, const char *key, const char *sentence, struct error *err);
void source_warn(const struct source *source, const char *key, const char *sentence);
/* STACK_NAME for a service of this stack, and else the name as it is. */
char *source_full_name(const struct source *source, const char *name);
