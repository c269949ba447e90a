/* A task's place on this node's networks: it is attached, taken out of rotation, drained and detached. */
#pragma once

#include "agent/net/net.h"

/* The network namespace and the files that a container is started with. */
struct sandbox {
	char *namespace_path;
	char *resolv_conf;
	char *hosts;
};
void sandbox_clear(struct sandbox *sandbox);

/* Lets go now, and not at the next step, of the ports that would be in the way of a task that is about to start. */
void net_release_ports(struct net *net, uint64_t task, const struct service_spec *spec);
/*
 * Begins or continues to give a task its network namespace. Returns -EINPROGRESS until its links, routes and rules are
 * all in place; call it again at each step until then.
 */
int net_attach(struct net *net, uint64_t task, const struct task_network *network, const char *hostname,
	       struct sandbox *ret, struct error *err);
/*
 * Begins or continues to drain a task that is to be stopped. Returns how many ms to wait before stopping it, so that
 * the other nodes stop sending it traffic first, or STEP_NEVER while it is being taken out of this node's rules.
 */
uint64_t net_drain(struct net *net, uint64_t task);
/* Takes a task of this node out of rotation at once, or lets it back in. It needs no manager. */
void net_set_serving(struct net *net, uint64_t task, bool is_serving);
/* Removes a task's namespace. Like `net_drain`, it does nothing for a task that is not attached. */
void net_detach(struct net *net, uint64_t task);
