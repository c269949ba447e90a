/* The host's programs, which the agent runs and waits for. */
#pragma once

#include "proto/base/buffer.h"
#include "proto/base/error.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* On the PATH or in the system's directories. NULL if it is in none. */
char *program_find(const char *name);
/*
 * Waits for it, so a slow one is for a chore. `input` is its standard input, and `output` may be NULL. The error is
 * what it complained of. It dies with the agent.
 */
int program_run(const char *const *arguments, struct bytes input, struct buffer *output, struct error *err);
