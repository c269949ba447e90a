/* The two little languages inside a Compose value. Neither involves a shell. */
#pragma once

#include "proto/base/buffer.h"
#include "proto/base/error.h"

/*
 * Expands $$, $V, ${V}, and ${V-d}, ${V+a} and ${V?message} with or without a colon, nested too, from our
 * environment. Names that were used plainly and are not set are added to `unset`.
 */
int interpolate(const char *text, struct buffer *out, string_array *unset, struct error *err);
/* Splits at blanks, with a shell's quotes and backslashes. */
int command_split(const char *text, string_array *words, struct error *err);
