#include "store/state/ports.h"

#include "proto/base/text.h"

static bool is_beside(const struct node *node, const struct manager_record *manager, uint32_t address)
{
	uint32_t own;
	/* A manager that goes by a host name, an IPv6 address or the loopback may be on any node's host. */
	return address == 0 || ipv4_is_loopback(address) || text_equal(node->name, manager->name) ||
	       (ipv4_parse(node->description.address, &own) && own == address);
}

static bool opens_beside(const struct state *state, const struct service_spec *spec, const struct port *port,
			 const struct manager_record *manager, uint32_t address)
{
	AUTO(constraints_clear) constraint_array constraints = constraints_of(spec);
	TABLE_EACH(info, state->nodes)
		if (is_beside(&info->node, manager, address) &&
		    (port->is_ingress || !constraints_unmet(&constraints, &info->node)))
			return true;
	return false;
}

const struct manager_record *ports_manager_in_way(const struct state *state, const struct service_spec *spec,
						  const struct port *port)
{
	/* On the host's network a task binds its ports itself, and cannot take one that is in use. */
	if (!spec->networking || port->protocol != PROTOCOL_TCP || port->published == 0)
		return NULL;
	ARRAY_EACH(manager, &state->managers) {
		const char *colon = strrchr(manager->address, ':');
		if (!colon || strtoul(colon + 1, NULL, 10) != port->published)
			continue;
		AUTO_FREE char *host = xstrndup(manager->address, (size_t)(colon - manager->address));
		uint32_t address = 0;
		ipv4_parse(host, &address);
		if (port_address(port) != 0 ? port_address(port) == address
					    : opens_beside(state, spec, port, manager, address))
			return manager;
	}
	return NULL;
}

bool ports_is_told_apart_by_address(const struct state *state, const struct port *port)
{
	if (port_address(port) == 0 || !cluster_is_at(state, CLUSTER_1_1))
		return false;
	bool has_other = false, is_current = false;
	TABLE_EACH(info, state->services) {
		if (info->service.removed || info->service.versions.count == 0)
			continue;
		ARRAY_EACH(other, &service_current(&info->service)->spec.ports) {
			if (!ports_share_number(port, other))
				continue;
			is_current |= ports_clash(port, other);
			has_other |= !ports_clash(port, other) && (port->is_ingress || other->is_ingress);
		}
	}
	/* A port that no service has any longer belongs to the last tasks of one that is moving to another address. */
	return is_current && has_other;
}
