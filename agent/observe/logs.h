/* Reads a task's output back from the log files that its shim writes. */
#pragma once

#include "proto/messages/logs.h"

/*
 * Reads the next chunk, and fills in all of `ret` except `ended`. If the cursor's file has been rotated away, it goes
 * on from the oldest file that is left.
 */
int log_read(const char *directory, const struct log_request *request, struct log_chunk *ret, struct error *err);
