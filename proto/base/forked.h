/* For a child that goes on in our code, without an exec. */
#pragma once

#include <sys/types.h>

/* It lets go of all but the standard descriptors, so of our connections too, and dies with `parent`. */
void forked_settle(const char *name, pid_t parent);
