/* A file descriptor that the event loop polls, and that is closed when the watch stops. */
#pragma once

#include <uv.h>

struct watch {
	uv_poll_t poll;
	int fd;
};

/* Takes ownership of the descriptor, makes it non-blocking, and calls `ready` while it is readable. */
struct watch *watch_start(uv_loop_t *loop, int fd, uv_poll_cb ready, void *data);
/* Stops the watch and sets `*watch` to NULL. Does nothing if it is NULL already. */
void watch_stop(struct watch **watch);
