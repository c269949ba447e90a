/* The names on this node's networks, and what each of them means to each task. It does no I/O. */
#pragma once

#include "proto/base/table.h"
#include "proto/messages/endpoint.h"

/* A task on this node, as the source of queries. */
struct asker {
	uint64_t task;
	struct task_network network;
	char *stack; /* "" if it is in none, and NULL until its own endpoint has been seen */
	/* Names that its stack has had and given up. They never come to mean another stack's service to this task. */
	string_array lost_names;
	UT_hash_handle hh;
};

struct name_table {
	struct named_endpoint *endpoints;
	struct known_name *names;
	struct asker *askers;
	id_array silent_routers; /* a set */
};

/* Adds a copy of the endpoint, in place of any with its key. */
void name_table_put(struct name_table *table, const struct endpoint *endpoint);
void name_table_remove(struct name_table *table, uint64_t key);
struct asker *name_table_add_asker(struct name_table *table, uint64_t task, const struct task_network *network);
void name_table_remove_asker(struct name_table *table, struct asker *asker);
void name_table_clear(struct name_table *table);

enum name_verdict {
	NAME_IS_OUTSIDE,   /* nothing on the asker's networks has it */
	NAME_IS_OURS,      /* it may still have no address */
	NAME_IS_UNDECIDED, /* several stacks have it, and the asker's own stack is not known yet */
};

/* Appends the addresses of `name`, which has no final dot. They are all of one stack and on one network. */
enum name_verdict name_table_resolve(const struct name_table *table, const struct asker *asker, const char *name,
				     id_array *addresses);
/* Returns the name of an address on one of the asker's networks, or NULL. */
char *name_table_reverse(const struct name_table *table, const struct asker *asker, uint32_t address);

bool attachments_cover(const struct task_network *network, uint32_t address);
/* Whether all of its networks are internal. */
bool asker_is_sealed(const struct asker *asker);
