/*
 * The networks of this node: keeps the kernel in line with what the managers have said, and gives tasks their
 * namespaces. It touches nothing on the host until a task is on a network or the cluster has an ingress port.
 */
#pragma once

#include "agent/base/step.h"
#include "agent/net/dns.h"
#include "agent/net/router.h"
#include "agent/net/rules.h"

struct net {
	uv_loop_t *loop;
	const struct resolvers *resolvers;
	char *directory;
	struct net_state state;
	struct router router;
	struct rules rules;
	struct dns *dns;
	bool is_built;     /* the kernel has the router, and all of the view's routes */
	bool has_remnants; /* the kernel may have some of it */
	bool members_have_changed, is_leaving;
	uint64_t save_ms, retry_ms;
	char *warning; /* the last that was logged */
};

/* What a container is started with. */
struct sandbox {
	char *namespace_path;
	char *resolv_conf;
	char *hosts;
};
void sandbox_clear(struct sandbox *sandbox);

/* Whether this node can do networks. It tries in a namespace of its own, not on the host. */
int net_probe(struct error *err);

/* Takes up what an earlier run left in `data_dir`, an absolute path. `address` is the node's, if it was given one. */
int net_open(struct net *net, uv_loop_t *loop, const char *data_dir, uint64_t node, const char *address,
	     const struct resolvers *resolvers, struct error *err);
/* Leaves the kernel at work. */
void net_close(struct net *net);
void net_learn(struct net *net, const struct network_news *news);
/* Forgets the cluster, so that nothing is left once the tasks are detached. */
void net_leave(struct net *net);
/* Call it after every round of events. Returns within how many ms to call it again, or NET_NEVER. */
uint64_t net_step(struct net *net);
/* Notices if someone has removed our link or table from the host. The next step puts them back. */
void net_check(struct net *net);

/* The namespace is ready on return, rules and all. */
int net_attach(struct net *net, uint64_t task, const struct task_network *network, const char *hostname,
	       struct sandbox *ret, struct error *err);
/* For a running task that is to be stopped: how many ms to wait first, for the other nodes to hear of it. */
uint64_t net_drain(struct net *net, uint64_t task);
/* Like `net_drain`, it takes a task that is not attached. */
void net_detach(struct net *net, uint64_t task);
