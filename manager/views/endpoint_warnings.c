#include "manager/views/endpoint_warnings.h"

#include "proto/base/version.h"

/* A node that does networks and whose agent knows no virtual IPs, or NULL. */
static const struct node *node_with_older_agent(const struct state *state)
{
	TABLE_EACH(info, state->nodes)
		if (info->node.router != 0 && node_version(&info->node) < CLUSTER_1_1)
			return &info->node;
	return NULL;
}

static void warn_of_mtu(const struct state *state, const struct network *network, string_array *warnings)
{
	const struct node *older = node_with_older_agent(state);
	if (!cluster_is_at(state, CLUSTER_1_1))
		ARRAY_PUSH(warnings, xasprintf(MTU_NEEDS_UPGRADE, network->name));
	else if (older)
		ARRAY_PUSH(warnings, xasprintf("the MTU of the network %s is ignored on %s, and on any other node "
					       "whose agent is older than Paddock %s",
					       network->name, older->name, version_first_release(CLUSTER_1_1)));
}

void endpoint_warnings_add(const struct state *state, const struct services_put *put, string_array *warnings)
{
	ARRAY_EACH(network, &put->networks)
		if (network->mtu != 0)
			warn_of_mtu(state, network, warnings);
	bool states_vip = false;
	ARRAY_EACH(definition, &put->services) {
		const struct networking *networking = definition->spec.networking;
		if (definition->endpoint_mode != ENDPOINT_VIP)
			continue;
		if (!networking || networking->attachments.count == 0)
			ARRAY_PUSH(warnings,
				   xasprintf("%s is on no network, so it gets no virtual IP", definition->name));
		else if (!cluster_is_at(state, CLUSTER_1_1))
			ARRAY_PUSH(warnings, xasprintf(VIP_NEEDS_UPGRADE, definition->name));
		else
			states_vip = true;
	}
	const struct node *older = states_vip ? node_with_older_agent(state) : NULL;
	if (older)
		ARRAY_PUSH(warnings,
			   xasprintf("endpoint_mode vip needs Paddock %s on a client's node; on %s, and any other "
				     "node with an older agent, names still give the tasks",
				     version_first_release(CLUSTER_1_1), older->name));
}
