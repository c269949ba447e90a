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
	string_array search;
};

/* Adds a server given as ADDRESS, IPV4:PORT or [IPV6]:PORT. */
int resolvers_add(struct resolvers *resolvers, const char *text, struct error *err);
/* Adds the servers and search domains in /etc/resolv.conf. */
void resolvers_add_from_host(struct resolvers *resolvers);
void resolvers_clear(struct resolvers *resolvers);
