/*
 * The networks of this node: keeps the kernel in line with what the managers have said, and with the tasks that are
 * attached (attach.h). It touches nothing on the host until a task is on a network or the cluster has an ingress port.
 */
#pragma once

#include "agent/base/conditions.h"
#include "agent/base/step.h"
#include "agent/net/dns/name_server.h"
#include "agent/net/host_side.h"
#include "agent/net/router.h"
#include "agent/net/rule_writer.h"
#include "agent/net/saved_view.h"
#include "proto/base/cpuset.h"

/* An endpoint that the name server hears of only once a change is in the kernel. */
struct late_name {
	uint64_t key, change;
};

struct net {
	uv_loop_t *loop;
	const struct resolvers *resolvers;
	struct conditions *conditions; /* the owner may set it after `net_open` */
	char *directory;
	struct net_state state;
	struct host_side host;
	struct saved_view view;
	struct router router;
	struct rules rules;
	struct rule_writer writer;
	struct name_server names;
	bool is_built;     /* the kernel has the router, and its routes follow `state` */
	bool has_remnants; /* the kernel may have parts of the router */
	bool is_started;   /* its rules are in place too, and it forwards */
	bool members_have_changed, is_leaving;
	bool is_crowded; /* the owner sets it while many tasks are starting */
	uint64_t retry_ms;
	uint64_t script_ms; /* when `nft` was last started */
	/*
	 * Changes that a task waits for are numbered. These are the last one made, the last in the scripts that `nft`
	 * was given, the last that is in the kernel, and the last that was given up on.
	 */
	uint64_t last_change, sent_change, written_change, failed_change;
	struct error failure;               /* why `failed_change` failed */
	ARRAY(struct late_name) late_names; /* oldest first */
};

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

/* Moves the name server and the port holder to these CPUs. One that is started later inherits the agent's. */
void net_bind_helpers(const struct net *net, hwloc_const_bitmap_t cpus);

/* Whether no change to the kernel is under way. */
bool net_is_idle(const struct net *net);

/* Keeps the last change from gathering with later ones, since connections may fail until the rules follow it. */
void net_hurry_rules(struct net *net);
/* The number of the last change that is in the kernel, or was given up on. */
uint64_t net_settled_change(const struct net *net);

/* The files that hold a task's place on its networks, and its namespace. */
char *net_record_path(const struct net *net, uint64_t task);
char *net_namespace_path(const struct net *net, uint64_t task);
/* Makes the task's namespace if it has none, and connects that to the router. It can be repeated. */
int net_plug(struct net *net, const struct member *member, struct error *err);
