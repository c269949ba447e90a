/* The files that a stack is read from: where they are, and their text. */
#pragma once

#include "tools/stack/stack.h"

/* Absolute, without "." and "..", and with ~ as our home. A NULL folder is the working one. */
char *path_resolve(const char *folder, const char *path);
/* Without repeated or trailing slashes, "." and "..". */
char *path_cleaned(const char *path);
char *path_folder(const char *absolute);

/* Appends the text of a file, or of standard input for "-", in UTF-8 and without a byte order mark. */
int source_read(struct stack *stack, const char *path, struct buffer *out, struct error *err);
/* Counts what a few bytes of a file have grown to, and refuses when the stack as a whole has grown too far. */
int stack_count_growth(struct stack *stack, size_t bytes, struct error *err);
