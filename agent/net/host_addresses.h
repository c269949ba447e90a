/* The addresses that the host has at this moment. */
#pragma once

#include <sys/socket.h>

#include "proto/base/memory.h"

/* Fills `ret` with the set of its IPv4 addresses. Ask `host_addresses_have`, which also knows the loopback range. */
void host_addresses_list(id_array *ret);
bool host_addresses_have(const id_array *addresses, uint32_t address);
/* Takes IPv4 or IPv6. The wildcard counts as the host's, and so does any address if the kernel cannot be asked. */
bool host_has_address(const struct sockaddr *address);
