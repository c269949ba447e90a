/* Writes the task's output as timestamped lines to a bounded set of log files. */
#pragma once

#include "agent/shim/contract.h"

struct output {
	int fd; /* -1 once it is closed */
	char letter;
	bool is_discarded;
	size_t held; /* how many bytes of an unfinished line are in `line` */
	char line[LOG_LINE_SIZE];
};

/* Reads once. Returns whether there may be more to read now. */
bool output_pump(struct output *output);
void output_finish(struct output *output);
