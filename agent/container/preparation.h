/* A container's life before and after its shim: its image and volumes, and clearing them away. */
#pragma once

#include "agent/task/runner.h"

/* Discards what an earlier run left half made. */
void containers_open(struct runner *runner);
/* Brings every queued container nearer to `is_prepared`, or ends it. Returns as `runner_step` does. */
uint64_t containers_prepare(struct runner *runner);
/* Discards unused images, and frees the disk of all that was discarded. */
void containers_collect(struct runner *runner);
/* Once its shim is gone. Returns true when nothing is left; until then, call it again. */
bool container_clear(const struct local_task *task);
