#include "store/state/subnet_map.h"

/* The position of the first claim that begins at or after the address. */
static size_t position_of(const subnet_map *map, uint32_t address)
{
	size_t low = 0, high = map->count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (map->items[middle].subnet.first < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void subnet_map_add(subnet_map *map, struct subnet_claim claim)
{
	size_t at = position_of(map, claim.subnet.first);
	ARRAY_ADD(map);
	memmove(&map->items[at + 1], &map->items[at], (map->count - 1 - at) * sizeof(claim));
	map->items[at] = claim;
}

void subnet_map_remove(subnet_map *map, struct subnet subnet, const struct network *network)
{
	size_t at = position_of(map, subnet.first);
	while (map->items[at].network != network)
		at++;
	ARRAY_REMOVE(map, &map->items[at]);
}

/* Of two prefixes that overlap, one contains the other. So either the claim before covers it, or it covers a run. */
const struct subnet_claim *subnet_map_overlap(const subnet_map *map, struct subnet subnet)
{
	size_t at = position_of(map, subnet.first);
	if (at > 0 && subnets_overlap(map->items[at - 1].subnet, subnet))
		return &map->items[at - 1];
	const struct subnet_claim *oldest = NULL;
	for (; at < map->count && subnets_overlap(map->items[at].subnet, subnet); at++)
		oldest = !oldest || map->items[at].order < oldest->order ? &map->items[at] : oldest;
	return oldest;
}
