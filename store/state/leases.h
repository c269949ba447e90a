/* Who holds which address. It follows from the records of tasks, services and nodes alone. */
#pragma once

#include "proto/base/table.h"
#include "proto/messages/endpoint.h"

struct service_info;
struct task_info;

struct lease {
	uint64_t key; /* the address, or else an ingress_key() or a names_key() */
	uint64_t network;
	uint64_t node;
	const struct task_info *task; /* NULL for a router or a service */
	struct service_info *service; /* only for a service's own lease, which is on no node */
	UT_hash_handle hh;
	struct lease *prev, *next;
};

struct lease_holder {
	uint64_t node;
	uint32_t leases;
	UT_hash_handle hh;
};

/* The leases of one network. It exists while there is one. */
struct network_leases {
	uint64_t network;
	uint32_t addresses, virtual_ips; /* the first count includes the second */
	struct lease *leases;
	struct lease_holder *nodes;
	UT_hash_handle hh;
};

struct leases {
	struct lease *by_key;
	struct network_leases *by_network;
};

uint64_t lease_key(uint64_t task, const struct task_address *address);
/* Adds a lease, unless its key is taken, and says whether it did. */
bool leases_add(struct leases *leases, struct lease lease);
/* Removes the lease with that key, if `task` is its holder, and says whether it did. */
bool leases_remove(struct leases *leases, uint64_t key, const struct task_info *task);
void leases_clear(struct leases *leases);

const struct lease *leases_find(const struct leases *leases, uint64_t key);
const struct network_leases *leases_on(const struct leases *leases, uint64_t network);
/* How many of the network's addresses are taken. */
uint32_t leases_count(const struct leases *leases, uint64_t network);
uint32_t leases_count_virtual_ips(const struct leases *leases, uint64_t network);
/* The first two addresses of a subnet and its last are never given out. */
uint32_t subnet_capacity(struct subnet subnet);
/* The first free address after `last`, wrapping round at the end of the subnet; 0 if there is none. */
uint32_t leases_next_free(const struct leases *leases, struct subnet subnet, uint32_t last);
