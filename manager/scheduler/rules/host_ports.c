/* Refuses nodes where another task or another program has one of the task's host ports. */
#include "manager/scheduler/rule.h"
#include "store/state/ports.h"
#include "store/state/room.h"

struct needs {
	const struct service_spec *spec;
	const struct port *by_address; /* one that only a newer agent can tell from another service's */
};

static void *prepare(struct batch *batch)
{
	struct needs needs = { batch->spec };
	for (size_t i = 0; i < batch->spec->ports.count && !needs.by_address; i++)
		if (ports_is_told_apart_by_address(batch->round->state, &batch->spec->ports.items[i]))
			needs.by_address = &batch->spec->ports.items[i];
	return batch->spec->ports.count > 0 ? xmemdup(&needs, sizeof(needs)) : NULL;
}

static const struct port *port_in_use(const struct needs *needs, const struct candidate_node *candidate)
{
	ARRAY_EACH(busy, &candidate->node->description.busy_ports) {
		ARRAY_EACH(port, &needs->spec->ports)
			if (!port->is_ingress && ports_clash(port, busy))
				return port;
	}
	return room_lacks_port(candidate->info, candidate->allocated, needs->spec);
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	const struct needs *needs = self;
	return !port_in_use(needs, candidate) && (!needs->by_address || node_version(candidate->node) >= CLUSTER_1_1);
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	const struct needs *needs = self;
	const struct port *first = port_in_use(needs, refused->items[0]);
	if (!first) {
		buffer_printf(out,
			      "port %s is also published on another address, and the agent on %s is too old to tell "
			      "them apart",
			      port_text(needs->by_address).text, refused->items[0]->node->name);
		return;
	}
	bool others = false;
	ARRAY_EACH(candidate, refused)
		others |= port_in_use(needs, *candidate) != first;
	buffer_printf(out, "host port %s%s is in use", port_text(first).text, others ? " or another" : "");
}

const struct rule host_ports_rule = {
	.name = "host-ports", .prepare = prepare, .filter = filter, .explain = explain, .release = free
};
