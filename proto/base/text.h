/* Small operations on strings. */
#pragma once

#include "proto/base/buffer.h"

/* These three treat NULL as "". */
bool text_is_empty(const char *text);
const char *text_or(const char *text, const char *fallback);
bool text_equal(const char *a, const char *b);
/* Frees `*field` and stores a copy of `text`. */
void text_replace(char **field, const char *text);

/* Returns what follows `prefix` in `text`, or NULL if the text does not begin with it. */
const char *text_after(const char *text, const char *prefix);
/* A copy of `length` bytes without the blanks at either end. */
char *text_trimmed(const char *text, size_t length);
/* Appends the parts of `text` between any of `separators`, leaving out empty ones. */
void text_split(const char *text, const char *separators, string_array *parts);
bool text_listed(const string_array *list, const char *text);
/* Orders the items of a string_array, for sorting and searching. */
int compare_texts(const void *a, const void *b);
const char *plural(uint64_t count);
/* Cuts UTF-8 text down to `most` bytes, in place, and marks the cut. Returns it. */
char *text_shorten(char *text, size_t most);

/* Whether the bytes are well-formed UTF-8 without a NUL. */
bool text_is_utf8(const char *text, size_t size);
/* Replaces each byte that is not part of a well-formed character by '?'. */
void text_mend_utf8(char *text);
/* Appends text for a terminal: control codes other than tab, and broken UTF-8, become \xNN. */
void text_add_printable(struct buffer *out, const char *text, size_t size);

/* Finds, among the words offered one by one, the nearest to a misspelt one. */
struct suggestion {
	const char *word;
	const char *best;
	size_t distance;
};
void suggestion_offer(struct suggestion *suggestion, const char *candidate);
bool suggestion_is_close(const struct suggestion *suggestion);
/* These change only the letters of ASCII. */
void text_to_lower(char *text);
void text_to_upper(char *text);
