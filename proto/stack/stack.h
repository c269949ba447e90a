/* Reads stack files, which are Compose files: first into Compose's long forms, and then into service definitions. */
#pragma once

#include "proto/messages/changes.h"

#define OUR_KEY "x-paddock"

struct yaml_node;

struct stack {
	/* Optional, and set before the first file is added. */
	char *name;             /* by default as in Compose: COMPOSE_PROJECT_NAME, `name`, or the folder's */
	string_array profiles;  /* by default COMPOSE_PROFILES */
	string_array env_files; /* by default the folder's .env */
	/* A program made it: it has no variables, nothing to merge, and no lines for messages to name. */
	bool is_literal;

	json_t *config;        /* merged, interpolated and in long forms; final once `stack_complete` has run */
	struct places *places; /* where each key is in the files */
	string_array warnings;
	/* Messages about keys that are valid Compose and that we do not honour. Only `deploy` shows them. */
	string_array ignored, refused;
	string_array by_defaults; /* the paths of its keys that follow the cluster's defaults */

	char *folder;      /* of the first file; NULL for a stack given as text, which may read no file */
	json_t *variables; /* of the .env file */
	json_t *unset;     /* the unset variables that have had their warning */
	size_t expanded;   /* bytes that variables and other files have added */
	unsigned depth;    /* of `include` */
	bool names_itself; /* we set COMPOSE_PROJECT_NAME, since the user did not */
	bool is_complete;
};

/* Merges a file over those before it. `name` is for messages; errors begin with "NAME:LINE: KEY: ". */
int stack_add(struct stack *stack, const char *name, struct bytes content, struct error *err);
int stack_add_tree(struct stack *stack, const char *name, const struct yaml_node *root, struct error *err);
/* The same from a path, where "-" is standard input. */
int stack_add_file(struct stack *stack, const char *path, struct error *err);
/* After the last file: applies profiles, env files and defaults, and checks references. The next two call it. */
int stack_complete(struct stack *stack, struct error *err);
/* Checks what must hold of the merged files even if they are not to be deployed. */
int stack_check(struct stack *stack, struct error *err);
/* Makes the request that deploys the stack, and adds to the stack's warnings. */
int stack_to_services(struct stack *stack, const char *stack_name, struct services_put *ret, struct error *err);
/* Then, if it has `by_defaults`: adds those keys to the request, or warns that these defaults ignore them. */
int stack_apply_defaults(struct stack *stack, enum defaults defaults, struct services_put *put, struct error *err);
/* Returns a copy of the config with each $ doubled, so that it reads back as itself. */
json_t *stack_printable(const struct stack *stack);
/* Adds the empty fields that Compose prints in JSON and not in YAML. */
void stack_pad_for_json(json_t *printable);
void stack_clear(struct stack *stack);
/* Returns "FILE:LINE: PATH: SENTENCE", with the line of the nearest key on the path that is in a file. */
char *stack_sentence_about(const struct stack *stack, const char *path, const char *sentence);
/* Sets such a sentence as the error, and returns -EINVAL. */
int stack_refuse(const struct stack *stack, const char *path, struct error *err, const char *format, ...)
	PRINTF_LIKE(4, 5);
