/* Reads files of one JSON object a line. */
#pragma once

#include <jansson.h>

#include "proto/base/error.h"

/* Calls `each` for every line that is not blank, until one fails. "-" is standard input. Errors begin "FILE:LINE: ". */
int json_lines_read(const char *path, int (*each)(void *data, json_t *line, struct error *err), void *data,
		    struct error *err);
