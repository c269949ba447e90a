/* The flags of `service create` and `service update` that put a container on networks. */
#pragma once

#include "proto/base/options.h"
#include "proto/model/service.h"

/* Applies --network, --network-add and --network-rm. Call it before the ports are read. */
int network_flags_apply(const struct options *options, struct service_spec *spec, struct error *err);
/* Rewrites each NAME:ADDRESS that --host gave as NAME=ADDRESS, the form in a spec. Takes NULL. */
void extra_hosts_normalise(struct networking *networking);
/* Appends the ports of one --publish, for a spec with networking. */
int forwards_parse(const char *text, port_array *ports, struct error *err);
