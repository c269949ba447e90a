/* The text of a container's /etc/resolv.conf and /etc/hosts, as Docker would write them. */
#pragma once

#include "agent/net/resolvers.h"
#include "agent/net/state.h"

enum network_mode { ON_NETWORKS, ON_NO_NETWORK, ON_HOST_NETWORK };

/* `node` is the node's own resolv.conf. Each of the service's settings replaces that part of it. */
char *resolv_conf_text(const struct networking *settings, enum network_mode mode, const struct resolvers *node);

/* The rest read the node's own files. These two are for a task with a network namespace. */
char *task_resolv_conf(const struct task_network *network);
char *task_hosts(const struct member *member, const char *full_name, uint32_t host_gateway);
/* These two are for a container on the host's network. `settings` may be NULL. */
char *host_network_resolv_conf(const struct networking *settings);
char *host_network_hosts(const struct networking *settings, const char *full_name);
