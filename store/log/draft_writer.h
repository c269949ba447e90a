/* Writes drafts off the event loop: a chunk on a thread, and a whole state in a forked copy of this process. */
#pragma once

#include <uv.h>

#include "store/log/disk.h"

void draft_writer_start(uv_loop_t *loop, const char *directory, struct draft_job *job);
