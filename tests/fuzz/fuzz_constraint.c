/* Swarm's placement constraints, and matching them against a node. */
#include "proto/model/constraint.h"
#include "tests/fuzz/examples.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/world.h"

void fuzz_one(struct bytes input)
{
	AUTO_FREE char *text = fuzz_text(input);
	AUTO(constraints_clear) constraint_array constraints = { 0 };
	struct error err;
	if (constraints_parse(&(string_array){ &text, 1 }, &constraints, &err) < 0)
		return;
	assert(constraints.count == 1);
	const struct node *node = &node_named("n1")->node;
	bool is_met = !constraints_unmet(&constraints, node);
	constraints.items[0].negated = !constraints.items[0].negated;
	assert(is_met != !constraints_unmet(&constraints, node));
}

void fuzz_begin(void)
{
	static const char *const samples[] = { "node.labels.zone==a",      "node.role != manager",
					       "node.ip==10.0.0.0/8",      "node.ip!=fe80::1/64",
					       "node.hostname==n1",        "engine.labels.a==b",
					       "node.platform.arch==amd64" };
	examples_populate_world();
	for (size_t i = 0; i < COUNT_OF(samples); i++)
		fuzz_seed_text(samples[i]);
}
