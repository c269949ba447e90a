/* `--since`, as logs and events take it. */
#pragma once

#include "proto/base/error.h"

/* A duration before now or a time, as ms since 1970. */
int since_parse(const char *text, uint64_t *ret_ms, struct error *err);
