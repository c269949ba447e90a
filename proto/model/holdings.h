/* What the scheduler picked for a task on its node. It is committed with the node, and never chosen anew. */
#pragma once

#include "proto/schema/labels.h"

enum share_kind { SHARE_MEMORY, SHARE_HUGEPAGES, SHARE_NANO_CPUS };

/* The part of an aligned task's reservation that counts against one NUMA node. */
struct numa_share {
	uint32_t numa;
	int kind;
	uint64_t page_bytes;
	uint64_t amount; /* a share of CPU time may be 0, and still keeps one CPU there shared */
};

struct holdings {
	char *cpus;                  /* exclusive */
	char *mems;                  /* the NUMA nodes that it is aligned with */
	label_array devices;         /* resource to "ADDRESS,ADDRESS" */
	label_array named_resources; /* kind to "ID,ID" */
	ARRAY(struct numa_share) shares;
};

extern const struct schema numa_share_schema, holdings_schema;

void holdings_addresses(const struct holdings *holdings, string_array *ret);
