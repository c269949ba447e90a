/* The flags of `service create` and `service update` that put a container on networks. */
#pragma once

#include "proto/base/options.h"
#include "proto/model/service.h"

/* clang-format off */
#define NETWORK_OPTIONS \
	{ "network", "NAME|host|none", "a network to join; or name=,alias= (default: the network named default)" }, \
	{ "dns", "ADDRESS", "forward the names that are no service's to this server" }, \
	{ "dns-search", "DOMAIN", "a search domain" }, \
	{ "dns-option", "OPTION", "an option for resolv.conf" }, \
	{ "host", "NAME:ADDRESS", "a line for /etc/hosts" }
/* clang-format on */

/* A flag that is given replaces its whole list. Call it before the ports are read. */
int network_flags_apply(const struct options *options, struct service_spec *spec, struct error *err);
/* Appends the ports of one --publish, for a spec with networking. */
int forwards_parse(const char *text, port_array *ports, struct error *err);
