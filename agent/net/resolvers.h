/* The name servers that other names are forwarded to. */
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

/* ADDRESS, IPV4:PORT or [IPV6]:PORT. */
int resolvers_add(struct resolvers *resolvers, const char *text, struct error *err);
/* Adds those of /etc/resolv.conf. */
void resolvers_add_from_host(struct resolvers *resolvers);
void resolvers_clear(struct resolvers *resolvers);
