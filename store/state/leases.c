#include "store/state/leases.h"

uint64_t lease_key(uint64_t task, const struct task_address *address)
{
	return address->network == NETWORK_OF_INGRESS ? ingress_key(task) : address->address;
}

const struct lease *leases_find(const struct leases *leases, uint64_t key)
{
	return TABLE_FIND_ID(leases->by_key, key);
}

const struct roster *leases_roster(const struct leases *leases, uint64_t network)
{
	return TABLE_FIND_ID(leases->rosters, network);
}

uint32_t leases_count(const struct leases *leases, uint64_t network)
{
	const struct roster *roster = leases_roster(leases, network);
	return roster ? roster->count : 0;
}

void leases_add(struct leases *leases, struct lease lease)
{
	if (leases_find(leases, lease.key))
		return;
	struct roster *roster = TABLE_FIND_ID(leases->rosters, lease.network);
	if (!roster) {
		roster = NEW(struct roster);
		roster->network = lease.network;
		TABLE_ADD_ID(leases->rosters, network, roster);
	}
	struct roster_node *node = TABLE_FIND_ID(roster->nodes, lease.node);
	if (!node) {
		node = NEW(struct roster_node);
		node->node = lease.node;
		TABLE_ADD_ID(roster->nodes, node, node);
	}
	struct lease *added = xmemdup(&lease, sizeof(lease));
	TABLE_ADD_ID(leases->by_key, key, added);
	DL_APPEND(roster->leases, added);
	roster->count++;
	node->leases++;
}

void leases_remove(struct leases *leases, uint64_t key, const struct task_info *task)
{
	struct lease *lease = TABLE_FIND_ID(leases->by_key, key);
	if (!lease || lease->task != task)
		return;
	struct roster *roster = TABLE_FIND_ID(leases->rosters, lease->network);
	assert(roster);
	struct roster_node *node = TABLE_FIND_ID(roster->nodes, lease->node);
	assert(node);
	TABLE_DELETE(leases->by_key, lease);
	DL_DELETE(roster->leases, lease);
	free(lease);
	if (--node->leases == 0) {
		TABLE_DELETE(roster->nodes, node);
		free(node);
	}
	if (--roster->count == 0) {
		TABLE_DELETE(leases->rosters, roster);
		free(roster);
	}
}

void leases_clear(struct leases *leases)
{
	TABLE_EACH(roster, leases->rosters)
		TABLE_FREE(roster->nodes);
	TABLE_FREE(leases->rosters);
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
