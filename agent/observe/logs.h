/* Reading what a shim wrote. */
#pragma once

#include "proto/messages/views.h"

/* Fills in all of `ret` but `ended`. A cursor in a file that was rotated away goes on from the oldest that is left. */
int log_read(const char *directory, const struct log_request *request, struct log_chunk *ret, struct error *err);
