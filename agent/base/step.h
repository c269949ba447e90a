/*
 * The agent calls each of its `_step` functions after every round of events. A step function returns within how many
 * milliseconds it must be called again, even if no event comes.
 */
#pragma once

#include <stdint.h>

/* Returned by a step function that waits only for events. */
#define STEP_NEVER UINT64_MAX
