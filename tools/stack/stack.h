/* Stack files: Compose, read into its long forms and then into service definitions. */
#pragma once

#include "proto/model/changes.h"

struct stack {
	json_t *config; /* merged, interpolated, in long forms */
	json_t *places; /* a key's path to its "FILE:LINE" */
	string_array warnings;
	/* About keys that are valid Compose and that we do not honour. They matter to `deploy` only. */
	string_array ignored, refused;
};

/* Merges a file over those before it. `name` is for messages; errors begin with "NAME:LINE: KEY: ". */
int stack_add(struct stack *stack, const char *name, struct bytes content, struct error *err);
/* "-" is standard input. */
int stack_add_file(struct stack *stack, const char *path, struct error *err);
/* What holds of the merged files whether or not they can be deployed. */
int stack_check(struct stack *stack, struct error *err);
/* Adds to the stack's warnings. */
int stack_to_services(struct stack *stack, const char *stack_name, struct services_put *ret, struct error *err);
/* A copy of the config that reads back as itself: its dollars are doubled again. */
json_t *stack_printable(const struct stack *stack);
void stack_clear(struct stack *stack);
/* "FILE:LINE: PATH: SENTENCE", with the line of the nearest key on the path that is in a file. */
char *stack_sentence_about(const struct stack *stack, const char *path, const char *sentence);
