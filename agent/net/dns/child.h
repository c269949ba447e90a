/* A name server process as its agent sees it: started, fed without blocking, and noticed when it ends. */
#pragma once

#include <uv.h>

#include "agent/net/dns/feed.h"

struct dns_child;

/* Starts a server on the socket file NEXT_NAME_SERVER_SOCKET, which is renamed once the server answers. */
int dns_child_start(uv_loop_t *loop, const char *data_dir, struct dns_child **ret, struct error *err);
/* Sends the message, or queues it. `fd` may be -1, and stays the caller's. Does nothing if `child` is NULL. */
void dns_child_send(struct dns_child *child, const struct feed_message *message, int fd);
/* Pings the server from time to time, and returns why it is of no more use, or NULL. Call it only after FEED_COMPLETE.
 */
const char *dns_child_check(struct dns_child *child);
bool dns_child_has_replied(const struct dns_child *child);
/* Returns 0 if `child` is NULL. */
pid_t dns_child_pid(const struct dns_child *child);
/* These two free the child, and take NULL. */
void dns_child_kill(struct dns_child *child);
void dns_child_leave_running(struct dns_child *child);

/*
 * Calls `take` with each socket of the server that an earlier agent left, and kills a server that does not respond. It
 * blocks, so call it before the loop runs.
 */
void dns_sockets_inherit(const char *data_dir, void (*take)(void *data, uint64_t task, uint32_t role, int fd),
			 void *data);
/* Makes every server of this data directory exit. */
void dns_servers_dismiss(const char *data_dir);
