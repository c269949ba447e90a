/*
 * Remembers the file and line of each key, by its dotted path, for messages about the merged files. Most stacks get no
 * message, so the keys are only listed, and are indexed when one is first looked for. For this folder only.
 */
#pragma once

#include <stddef.h>

struct place {
	const char *file;
	unsigned line;
	struct place *next;
	char path[];
};

struct places *places_new(void);
void places_free(struct places *places);

/* A later place of a path replaces an earlier one. */
void places_add(struct places *places, const char *path, const char *file, unsigned line);
/* Adds the places of those paths that have none yet. */
void places_add_missing(struct places *places, struct places *from);
/* Returns the place of the path's first `length` bytes, or NULL. */
const struct place *places_find(struct places *places, const char *path, size_t length);
