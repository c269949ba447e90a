/* Swarm's placement constraints: KEY==VALUE and KEY!=VALUE. */
#pragma once

#include "proto/model/node.h"

struct address_block {
	uint8_t address[16]; /* IPv4 is mapped into IPv6 */
	uint32_t prefix_bits;
};

struct constraint {
	const char *text; /* borrowed from the spec */
	int key;
	char *label;
	char *value;
	bool negated;
	struct address_block network;
};
typedef ARRAY(struct constraint) constraint_array;

int constraints_parse(const string_array *texts, constraint_array *ret, struct error *err);
/* Parses the constraints of a spec that has already been checked. */
constraint_array constraints_of(const struct service_spec *spec);
void constraints_clear(constraint_array *constraints);
/* The first constraint that the node does not meet, or NULL. */
const struct constraint *constraints_unmet(const constraint_array *constraints, const struct node *node);

/* The label that a preference such as "node.labels.zone" spreads by (empty if malformed), and a node's value for it. */
const char *preference_label(const char *preference);
const char *preference_value(const char *preference, const struct node *node);
