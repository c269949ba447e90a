/* Parses addresses and opens sockets. In HOST:PORT, the host is a name, an IPv4 address or [an IPv6 address]. */
#pragma once

#include <sys/socket.h>

#include "proto/base/error.h"

/* The name of the socket in a manager's data directory. */
#define CONTROL_SOCKET "ctl.sock"

struct address {
	char host[256];
	char port[6];
};

int address_parse(const char *text, struct address *ret, struct error *err);
/* Appends the addresses of a comma-separated list, leaving out those that `addresses` has already. */
int address_list_parse(const char *text, string_array *addresses, struct error *err);
bool address_is_wildcard(const struct address *address);
/* Returns a socket address's host in numeric form. */
char *address_host_text(const struct sockaddr *address);

/* These return a descriptor, or -errno. A path may be longer than sockaddr_un allows. */
int tcp_socket_bind(const char *address, struct error *err);
int unix_socket_bind(const char *path, struct error *err);
int unix_socket_connect(const char *path, struct error *err);
