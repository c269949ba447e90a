/* The subnets that networks have, sorted by address. No two overlap. Zero is empty. */
#pragma once

#include "proto/model/network.h"

struct subnet_claim {
	struct subnet subnet;
	const struct network *network;
	uint64_t order;
};
typedef ARRAY(struct subnet_claim) subnet_map;

void subnet_map_add(subnet_map *map, struct subnet_claim claim);
void subnet_map_remove(subnet_map *map, struct subnet subnet, const struct network *network);
/* Of the claims that overlap the subnet, the one with the lowest `order`; or NULL. */
const struct subnet_claim *subnet_map_overlap(const subnet_map *map, struct subnet subnet);
