/* Parses `--since`, for logs and events. */
#pragma once

#include "proto/base/error.h"

/* Takes a duration before now, or a time, and returns ms since 1970. */
int since_parse(const char *text, uint64_t *ret_ms, struct error *err);
