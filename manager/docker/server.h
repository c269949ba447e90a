/* Serves Docker's Engine API. Until the first connection comes, it is only a listening socket. */
#pragma once

#include "manager/docker/caller.h"

/*
 * Serves HTTP on `fd`, a connected stream socket such as one end of a socket pair, and takes it over. The server closes
 * it when it is done or has too many connections, so whoever holds the other end need only watch that for its end.
 */
void docker_server_adopt(struct manager *manager, int fd, const struct docker_caller *caller);
/* Call it at every tick. */
void docker_server_tick(struct manager *manager);
