/* Setting up a forked child that goes on running our code, without an exec. */
#pragma once

#include <sys/types.h>

/* Names the child, closes all but its standard descriptors, and has it killed when `parent` dies. */
void forked_settle(const char *name, pid_t parent);
