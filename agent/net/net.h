/*
 * The networks of this node: keeps the kernel in line with what the managers have said, and gives tasks their
 * namespaces. It touches nothing on the host until a task is on a network or the cluster has an ingress port.
 */
#pragma once

#include "agent/base/conditions.h"
#include "agent/base/step.h"
#include "agent/net/dns.h"
#include "agent/net/router.h"
#include "agent/net/rules.h"

struct net {
	uv_loop_t *loop;
	const struct resolvers *resolvers;
	struct conditions *conditions; /* the owner may set it after `net_open` */
	char *directory;
	struct net_state state;
	struct router router;
	struct rules rules;
	struct name_index names;
	struct dns *dns;
	bool is_built;     /* the kernel has the router and every route in `state` */
	bool has_remnants; /* the kernel may have parts of the router */
	bool members_have_changed, is_leaving;
	uint64_t save_ms, retry_ms;
	char *warning; /* the last one logged, so that it is not repeated */
};

/* The network namespace and the files that a container is started with. */
struct sandbox {
	char *namespace_path;
	char *resolv_conf;
	char *hosts;
};
void sandbox_clear(struct sandbox *sandbox);

/* Checks that this node can run networks. It experiments in a new namespace, not on the host. */
int net_probe(struct error *err);

/* Loads what an earlier run left in `data_dir`, an absolute path. `address` is from --advertise, or NULL. */
int net_open(struct net *net, uv_loop_t *loop, const char *data_dir, uint64_t node, const char *address,
	     const struct resolvers *resolvers, struct error *err);
/* Frees our memory. The links and rules stay in the kernel, so tasks keep their networks. */
void net_close(struct net *net);
void net_learn(struct net *net, const struct network_news *news);
/* Forgets the cluster, so that nothing is left once the tasks are detached. */
void net_leave(struct net *net);
/* The step function of the networks. It brings the kernel in line with `state`. */
uint64_t net_step(struct net *net);
/* Notices if someone has removed our link or table from the host. The next step puts them back. */
void net_check(struct net *net);

/* Gives a task its network namespace. Its links, routes and rules are all in place on return. */
int net_attach(struct net *net, uint64_t task, const struct task_network *network, const char *hostname,
	       struct sandbox *ret, struct error *err);
/*
 * Begins or continues to drain a task that is to be stopped. Returns how many ms to wait before stopping it, so that
 * the other nodes stop sending it traffic first.
 */
uint64_t net_drain(struct net *net, uint64_t task);
/* Removes a task's namespace. Like `net_drain`, it does nothing for a task that is not attached. */
void net_detach(struct net *net, uint64_t task);
