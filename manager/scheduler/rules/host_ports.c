/* Refuses nodes where another task holds one of the task's host ports. */
#include "manager/scheduler/rule.h"

static void *prepare(struct batch *batch)
{
	return batch->spec->ports.count > 0 ? batch : NULL;
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	const struct batch *batch = self;
	return !allocations_port_taken(candidate->allocated, &batch->spec->ports);
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	const struct batch *batch = self;
	const struct port *first = allocations_port_taken(refused->items[0]->allocated, &batch->spec->ports);
	bool others = false;
	ARRAY_EACH(candidate, refused)
		others |= allocations_port_taken((*candidate)->allocated, &batch->spec->ports) != first;
	buffer_printf(out, "host port %u/%s%s is in use", first->published, enum_name(protocol_names, first->protocol),
		      others ? " or another" : "");
}

const struct rule host_ports_rule = { .name = "host-ports", .prepare = prepare, .filter = filter, .explain = explain };
