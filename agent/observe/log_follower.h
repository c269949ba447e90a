/* Reads one task's log as it grows, and remembers on disk how much of it has been forwarded. */
#pragma once

#include <uv.h>

#include "proto/messages/log_lines.h"

struct log_follower;

/* Goes on where an earlier run of the agent stopped. `directory` is borrowed. */
struct log_follower *log_follower_new(uv_loop_t *loop, const char *directory);
void log_follower_free(struct log_follower *follower);
/* Whether there may be a line. The loop is woken when this becomes true. */
bool log_follower_has_news(const struct log_follower *follower);
/* Tells it that nothing more will be written. */
void log_follower_end(struct log_follower *follower);
/* Returns the next line, or NULL. It is the same until `log_follower_advance`. */
const struct log_line *log_follower_peek(struct log_follower *follower);
void log_follower_advance(struct log_follower *follower);
/* Whether the last peek found that the shim had dropped lines which were yet to be read. A line then says so. */
bool log_follower_is_at_gap(const struct log_follower *follower);
