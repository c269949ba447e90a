/* Format 1 has no records for secrets, configs, networks, volumes or contexts. They are inside its first record. */
#pragma once

#include "store/state/state.h"

struct format_1_cluster {
	struct cluster cluster;
	ARRAY(struct context) contexts;
	volume_array volumes;
};

struct format_1_head {
	struct format_1_cluster cluster;
	document_array documents;
	network_array networks;
	struct state rest; /* only the members that have rows */
};
extern const struct schema format_1_head_schema;

/* Borrows all but the four arrays themselves, which the second function frees. */
struct format_1_head format_1_head_of(const struct state *state);
void format_1_head_return(struct format_1_head *head);
/* Moves the objects out of a head that was read, and into the state's tables. */
void format_1_head_take_objects(struct format_1_head *head, struct state *state);
