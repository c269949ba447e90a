/* Makes the messages that journald and syslog receive from a task's lines. */
#pragma once

#include "proto/messages/logs.h"
#include "proto/model/logging.h"

/* Where a line comes from, and how it is to be written. The strings are borrowed. */
struct log_origin {
	int driver;
	int format, facility;  /* for syslog */
	bool is_for_this_host; /* a syslog daemon adds the host's name itself to what comes over its local socket */
	const char *service, *node;
	const char *tag; /* may be NULL */
	uint32_t slot;   /* may be 0 */
	uint64_t task;
	pid_t pid;
};

/* Appends one message, without the newline that ends it on a stream. */
void log_format(const struct log_origin *origin, const struct log_line *line, struct buffer *out);
