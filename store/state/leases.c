#include "store/state/leases.h"

uint64_t lease_key(uint64_t task, const struct task_address *address)
{
	return address->network == NETWORK_OF_INGRESS ? ingress_key(task) : address->address;
}

const struct lease *leases_find(const struct leases *leases, uint64_t key)
{
	return TABLE_FIND_ID(leases->by_key, key);
}

const struct network_leases *leases_on(const struct leases *leases, uint64_t network)
{
	return TABLE_FIND_ID(leases->by_network, network);
}

uint32_t leases_count(const struct leases *leases, uint64_t network)
{
	const struct network_leases *on_network = leases_on(leases, network);
	return on_network ? on_network->addresses : 0;
}

uint32_t leases_count_virtual_ips(const struct leases *leases, uint64_t network)
{
	const struct network_leases *on_network = leases_on(leases, network);
	return on_network ? on_network->virtual_ips : 0;
}

static void count_lease(struct network_leases *on_network, const struct lease *lease, int delta)
{
	uint32_t addresses = key_is_address(lease->key) ? (uint32_t)delta : 0;
	on_network->addresses += addresses;
	if (lease->service) {
		on_network->virtual_ips += addresses;
		return;
	}
	struct lease_holder *node = TABLE_FIND_ID(on_network->nodes, lease->node);
	if (!node) {
		node = NEW(struct lease_holder);
		node->node = lease->node;
		TABLE_ADD_ID(on_network->nodes, node, node);
	}
	node->leases += (uint32_t)delta;
	if (node->leases == 0) {
		TABLE_DELETE(on_network->nodes, node);
		free(node);
	}
}

bool leases_add(struct leases *leases, struct lease lease)
{
	if (leases_find(leases, lease.key))
		return false;
	struct network_leases *on_network = TABLE_FIND_ID(leases->by_network, lease.network);
	if (!on_network) {
		on_network = NEW(struct network_leases);
		on_network->network = lease.network;
		TABLE_ADD_ID(leases->by_network, network, on_network);
	}
	struct lease *added = xmemdup(&lease, sizeof(lease));
	TABLE_ADD_ID(leases->by_key, key, added);
	DL_APPEND(on_network->leases, added);
	count_lease(on_network, added, +1);
	return true;
}

bool leases_remove(struct leases *leases, uint64_t key, const struct task_info *task)
{
	struct lease *lease = TABLE_FIND_ID(leases->by_key, key);
	if (!lease || lease->task != task)
		return false;
	struct network_leases *on_network = TABLE_FIND_ID(leases->by_network, lease->network);
	assert(on_network);
	count_lease(on_network, lease, -1);
	TABLE_DELETE(leases->by_key, lease);
	DL_DELETE(on_network->leases, lease);
	free(lease);
	if (!on_network->leases) {
		TABLE_DELETE(leases->by_network, on_network);
		free(on_network);
	}
	return true;
}

void leases_clear(struct leases *leases)
{
	TABLE_EACH(on_network, leases->by_network)
		TABLE_FREE(on_network->nodes);
	TABLE_FREE(leases->by_network);
	TABLE_FREE(leases->by_key);
}

uint32_t subnet_capacity(struct subnet subnet)
{
	return subnet_size(subnet) - 3;
}

uint32_t leases_next_free(const struct leases *leases, struct subnet subnet, uint32_t last)
{
	uint32_t lowest = subnet.first + 2, capacity = subnet_capacity(subnet);
	uint32_t start = last - lowest < capacity ? last - lowest + 1 : 0;
	for (uint32_t i = 0; i < capacity; i++)
		if (!leases_find(leases, lowest + (start + i) % capacity))
			return lowest + (start + i) % capacity;
	return 0;
}
