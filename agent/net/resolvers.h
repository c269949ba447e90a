/* The name servers to which we forward queries for names outside the cluster. */
#pragma once

#include <netinet/in.h>

#include "proto/base/error.h"

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct resolvers {
	ARRAY(union socket_address) servers;
	/* The rest is as resolv.conf spells it. */
	string_array server_names, search, options, other_lines;
};

/* Adds a server given as ADDRESS, IPV4:PORT or [IPV6]:PORT. */
int resolvers_add(struct resolvers *resolvers, const char *text, struct error *err);
/* These two add all that a resolv.conf says: the given text, or the node's own file. */
void resolvers_add_from_text(struct resolvers *resolvers, const char *text);
void resolvers_add_from_host(struct resolvers *resolvers);
void resolvers_clear(struct resolvers *resolvers);
