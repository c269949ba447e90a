/* Reads lists of addresses, and opens sockets. */
#pragma once

#include <sys/socket.h>

#include "proto/base/host_port.h"

/* The name of the socket in a manager's data directory. */
#define CONTROL_SOCKET "ctl.sock"

/* Appends the addresses of a comma-separated list, leaving out those that `addresses` has already. */
int address_list_parse(const char *text, string_array *addresses, struct error *err);
bool address_is_wildcard(const struct address *address);
/* Returns a socket address's host in numeric form. */
char *address_host_text(const struct sockaddr *address);

/* These return a descriptor, or -errno. A path may be longer than sockaddr_un allows. */
int tcp_socket_bind(const char *address, struct error *err);
int unix_socket_bind(const char *path, struct error *err);
int unix_socket_connect(const char *path, struct error *err);
