/* Makes the name server's sockets in the router's and the tasks' namespaces. Each function returns one, or -errno. */
#pragma once

#include "proto/base/error.h"

/*
 * Listens on 169.254.0.53. A UDP socket with a `source` gets only that address's queries, so that a task which floods
 * the server fills no queue but its own.
 */
int gateway_socket(int router, int type, uint32_t source, struct error *err);
/* Listens on 127.0.0.11 at a high port, which leaves port 53 free for the task itself. */
int loopback_socket(int namespace, int type, uint64_t task, struct error *err);
/* Leads port 53 of 127.0.0.11 to the two loopback sockets. Returns 0 or -errno. */
int loopback_redirect(int namespace, int udp, int tcp, struct error *err);
int unbound_socket(int namespace, int type, struct error *err);
bool socket_is_in(int socket, int namespace);
