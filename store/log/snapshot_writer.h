/* Writes staged snapshots off the event loop: a single chunk on a thread, and a whole state in a forked child. */
#pragma once

#include <uv.h>

#include "store/log/disk.h"

void snapshot_writer_start(uv_loop_t *loop, const char *directory, struct staging_job *job);
