/* The task's output, cut into stamped lines, in a bounded set of files. */
#pragma once

#include "agent/shim/contract.h"

struct output {
	int fd; /* -1 after its end */
	char letter;
	size_t held; /* of a line that has no end yet */
	char line[LOG_LINE_SIZE];
};

/* Reads once. Returns whether there may be more to read now. */
bool output_pump(struct output *output);
void output_finish(struct output *output);
