/* Turning encryption on and off for networks that may have tasks. Nothing here happens at cluster version 1. */
#include "proto/base/text.h"
#include "proto/placement/suitability.h"
#include "store/apply/apply.h"
#include "store/state/encryption.h"
#include "store/state/networks.h"

/* Returns the node that is first by name, so that every manager gives the same answer. */
static const struct node *first_of(const struct node *a, const struct node *b)
{
	return !a || strcmp(b->name, a->name) < 0 ? b : a;
}

/* Refuses if a node that cannot encrypt has tasks on the network, since they would be cut off and then evicted. */
static int check_nodes_of(const struct state *state, const struct network *network, struct error *err)
{
	const struct network_leases *on_network = leases_on(&state->leases, network->id);
	const struct node *unable = NULL;
	for (const struct lease *lease = on_network ? on_network->leases : NULL; lease; lease = lease->next)
		if (lease->task && task_is_active(&lease->task->task) && !node_can_encrypt(&lease->task->node->node))
			unable = first_of(unable, &lease->task->node->node);
	if (!unable)
		return 0;
	return error_set(err, -EEXIST,
			 "%s cannot encrypt, and has tasks on the network %s; drain it, or see `paddock doctor` there",
			 unable->name, network->name);
}

int apply_check_network_encryption(const struct state *state, const struct network *existing,
				   const struct network *wanted, struct error *err)
{
	return wanted->encrypted && !encryption_covers(state, existing) ? check_nodes_of(state, existing, err) : 0;
}

void apply_network_encryption(struct applying *applying, struct network *network, bool is_on)
{
	if (network->encrypted == is_on)
		return;
	encryption_set(applying->state, network, is_on);
	apply_stamp(applying, &network->header);
	if (!encryption_covers(applying->state, network))
		ARRAY_PUSH(&applying->outcome->warnings,
			   xasprintf("the network %s is no longer encrypted", network->name));
}

static void warn_of_unable_nodes(struct applying *applying)
{
	const struct node *first = NULL;
	uint32_t count = 0;
	TABLE_EACH(info, applying->state->nodes) {
		if (info->node.description.does_networks && !node_can_encrypt(&info->node)) {
			first = first_of(first, &info->node);
			count++;
		}
	}
	if (first)
		ARRAY_PUSH(
			&applying->outcome->warnings,
			xasprintf("%u node%s cannot encrypt, and will take no task on a network and serve no ingress "
				  "port; see `paddock doctor` on %s",
				  count, plural(count), first->name));
}

int apply_check_cluster_encryption(struct applying *applying, const struct cluster_settings *wanted, struct error *err)
{
	struct state *state = applying->state;
	if (wanted->encrypt_networks == ENCRYPT_ALL && !encryption_covers_cluster(state)) {
		OBJECTS_EACH(network, network, &state->networks)
			if (!network->encrypted && check_nodes_of(state, network, err) < 0)
				return -EEXIST;
		warn_of_unable_nodes(applying);
	}
	return 0;
}
