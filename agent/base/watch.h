/* A descriptor that the loop watches, and that is closed with its watch. */
#pragma once

#include <uv.h>

struct watch {
	uv_poll_t poll;
	int fd;
};

/* Takes the descriptor, makes it non-blocking, and calls `ready` while it is readable. */
struct watch *watch_start(uv_loop_t *loop, int fd, uv_poll_cb ready, void *data);
/* Takes NULL. */
void watch_stop(struct watch **watch);
