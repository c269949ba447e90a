/* Making and removing networks, alone or with a stack. */
#include "proto/base/text.h"
#include "store/apply/apply.h"
#include "store/state/networks.h"

/* A network that names no subnet gets one from this range, which few organisations use themselves. */
#define SUBNET_POOL ((struct subnet){ 0x0ac00000, 11 })
enum { POOL_PREFIX = 22 };

/* Indexes the networks' names, only to ask whether a name is among them. */
static struct name_index names_of(const network_array *networks)
{
	struct name_index names = { 0 };
	for (size_t i = 0; networks && i < networks->count; i++)
		name_index_add(&names, networks->items[i].name, networks->items[i].name, i);
	return names;
}

static int check_existing(const struct network *existing, const struct network *wanted, const char *stack,
			  struct error *err)
{
	if (!existing->removed && *existing->stack && !text_equal(existing->stack, stack))
		return error_set(err, -EEXIST, "the network %s belongs to the stack %s%s", existing->name,
				 existing->stack, *stack ? "; to share it, declare it external" : "");
	if (!existing->removed && !*existing->stack)
		return error_set(err, -EEXIST, "a network named %s exists already%s", existing->name,
				 *stack ? ", outside any stack; to use it, declare it external" : "");
	if (existing->internal == wanted->internal &&
	    (!wanted->subnet || text_equal(subnet_text(network_subnet(wanted)).text, existing->subnet)))
		return 0;
	return error_set(err, -EEXIST, "the network %s is %s%s, which cannot change; %s", existing->name,
			 existing->subnet, existing->internal ? " and internal" : "",
			 existing->removed ? "wait for its last task to end" : "remove it first, or use another name");
}

/*
 * `claims` has the subnets of the request's earlier networks. A network that names no subnet gets the first free one
 * from `*search_from` on, which then moves there, so that a request passes over the pool only once.
 */
static int claim_subnet(const struct state *state, subnet_map *claims, struct subnet *search_from,
			struct network *network, struct error *err)
{
	struct subnet subnet = network->subnet ? network_subnet(network) : *search_from;
	const struct subnet_claim *other;
	while ((other = subnet_map_overlap(&state->subnets, subnet) ?: subnet_map_overlap(claims, subnet)) &&
	       !network->subnet) {
		subnet.first += subnet_size(subnet);
		if (!subnets_overlap(subnet, SUBNET_POOL))
			return error_set(err, -EEXIST,
					 "all of %s is taken, so the network %s needs a subnet of its own",
					 subnet_text(SUBNET_POOL).text, network->name);
	}
	if (other)
		return error_set(err, -EEXIST, "the subnet %s of %s overlaps %s of the network %s", network->subnet,
				 network->name, subnet_text(other->subnet).text, other->network->name);
	if (!network->subnet)
		*search_from = subnet;
	text_replace(&network->subnet, subnet_text(subnet).text);
	subnet_map_add(claims, (struct subnet_claim){ subnet, network, claims->count });
	return 0;
}

/* Gives each new network its subnet, first those that name one. No two overlap, so an address tells its network. */
static int claim_subnets(const struct state *state, network_array *networks, struct error *err)
{
	AUTO_ARRAY subnet_map claims = { 0 };
	struct subnet search_from = { SUBNET_POOL.first, POOL_PREFIX };
	ARRAY_EACH(network, networks)
		if (network->subnet && !state_network_named(state, network->name) &&
		    claim_subnet(state, &claims, &search_from, network, err) < 0)
			return -EEXIST;
	ARRAY_EACH(network, networks)
		if (!network->subnet && !state_network_named(state, network->name) &&
		    claim_subnet(state, &claims, &search_from, network, err) < 0)
			return -EEXIST;
	return 0;
}

int apply_choose_subnets(const struct state *state, struct services_put *put, struct error *err)
{
	ARRAY_EACH(network, &put->networks) {
		const struct network *existing = state_network_named(state, network->name);
		text_replace(&network->stack, put->stack);
		if (existing && (check_existing(existing, network, put->stack, err) < 0 ||
				 apply_check_network_encryption(state, existing, network, err) < 0))
			return -EEXIST;
	}
	AUTO(name_index_clear) struct name_index requested = names_of(&put->networks);
	ARRAY_EACH(definition, &put->services) {
		if (!definition->spec.networking)
			continue;
		ARRAY_EACH(attachment, &definition->spec.networking->attachments) {
			const struct network *existing = state_network_named(state, attachment->network);
			if ((existing && !existing->removed) || name_index_links(&requested, attachment->network))
				continue;
			if (!text_equal(attachment->network, DEFAULT_NETWORK))
				return error_set(
					err, -ENOENT,
					"%s uses the network %s, and there is none; `ctl network create` makes one",
					definition->name, attachment->network);
			*ARRAY_ADD(&put->networks) =
				(struct network){ .name = xstrdup(DEFAULT_NETWORK), .stack = xstrdup("") };
			name_index_add(&requested, DEFAULT_NETWORK, attachment, 0);
		}
	}
	return put->networks.count > 0 ? claim_subnets(state, &put->networks, err) : 0;
}

static struct network *add_network(struct applying *applying, const struct network *wanted)
{
	struct network network = { .id = applying_new_id(applying),
				   .name = xstrdup(wanted->name),
				   .stack = xstrdup(wanted->stack),
				   .created_ms = applying->now_ms,
				   .subnet = xstrdup(wanted->subnet),
				   .internal = wanted->internal,
				   .encrypted = wanted->encrypted };
	return networks_add(applying->state, &network);
}

/* No MTU enters the log at cluster version 1, so older managers never get here. */
static void change_mtu(struct applying *applying, struct network *network, uint32_t mtu)
{
	network->mtu = mtu;
	apply_stamp(applying, &network->header);
	ARRAY_PUSH(&applying->outcome->warnings,
		   xasprintf("the containers that run on %s keep their MTU; `ctl service update --force` replaces them",
			     network->name));
}

/* Most events are made from the outcome's changes. A network that comes or goes with a stack is not among those. */
static void add_event(struct applying *applying, const struct network *network, enum event_action action)
{
	if (!cluster_is_at(applying->state, CLUSTER_1_1))
		return;
	apply_event(applying, "network", network->name, "%s", action == EVENT_CREATE ? "created" : "removed");
	apply_event_object(applying, network->id, action, NULL);
}

void apply_put_networks(struct applying *applying, const struct services_put *put)
{
	struct state *state = applying->state;
	ARRAY_EACH(wanted, &put->networks) {
		struct network *network = state_network_named(state, wanted->name);
		bool is_new = !network || network->removed;
		/* A client of release 1.0.0 sends no MTU, even if its file has one. */
		bool states_mtu = wanted->mtu != 0 || put->client_version >= CLUSTER_1_1;
		if (!network)
			network = add_network(applying, wanted);
		else if (network->removed)
			networks_revive(state, network, wanted->stack);
		if (is_new) {
			network->mtu = wanted->mtu;
			free(network->docker_extras);
			network->docker_extras = wanted->docker_extras ? xstrdup(wanted->docker_extras) : NULL;
			apply_stamp(applying, &network->header);
		} else if (states_mtu && network->mtu != wanted->mtu) {
			change_mtu(applying, network, wanted->mtu);
		}
		/* Nor can that client ask for encryption, so its silence turns none off. */
		if (is_new || wanted->encrypted || put->client_version >= CLUSTER_1_1)
			apply_network_encryption(applying, network, wanted->encrypted);
		apply_set_labels(applying, &network->header, &wanted->labels);
		if (is_new)
			state->generation++;
		if (is_new && put->services.count == 0)
			outcome_add(applying->outcome, network->id, network->name, ACTION_CREATED)->kind =
				xstrdup("network");
		else if (is_new)
			add_event(applying, network, EVENT_CREATE);
	}
}

/* A service that is on the network, or that still has tasks there from before an update, which may be rolled back. */
static const struct service *user_of(const struct state *state, const struct network *network)
{
	const struct service_info *user = references_first(state, REFERS_TO_NETWORK, network->name);
	if (user)
		return &user->service;
	const struct network_leases *on_network = leases_on(&state->leases, network->id);
	/* The oldest, since the order of the leases differs between managers. */
	for (const struct lease *lease = on_network ? on_network->leases : NULL; lease; lease = lease->next)
		if (lease->task && !lease->task->service->service.removed && task_is_active(&lease->task->task) &&
		    (!user || lease->task->service->order < user->order))
			user = lease->task->service;
	return user ? &user->service : NULL;
}

static void remove_network(struct applying *applying, struct network *network)
{
	apply_note_removal(applying, &network->header);
	AUTO_FREE char *stack = xstrdup(network->stack);
	networks_retire(applying->state, network);
	apply_stack_changed(applying, stack);
}

void apply_remove_stack_networks(struct applying *applying, const char *stack, const network_array *kept)
{
	struct state *state = applying->state;
	AUTO(name_index_clear) struct name_index kept_names = names_of(kept);
	AUTO_ARRAY ARRAY(struct network *) owned = { 0 };
	NAME_INDEX_EACH(link, &state->stack_networks, stack)
		ARRAY_PUSH(&owned, link->item);
	for (size_t i = owned.count; i-- > 0;) {
		struct network *network = owned.items[i];
		if (name_index_links(&kept_names, network->name))
			continue;
		const struct service *user = user_of(state, network);
		if (user) {
			ARRAY_PUSH(&applying->outcome->warnings,
				   xasprintf("the network %s stays, since %s uses it", network->name, user->name));
			continue;
		}
		add_event(applying, network, EVENT_REMOVE);
		remove_network(applying, network);
	}
}

int apply_networks_remove(struct applying *applying, void *payload, struct error *err)
{
	const struct removal *removal = payload;
	AUTO_ARRAY id_array ids = { 0 };
	ARRAY_EACH(name, &removal->names) {
		struct network *network;
		int r = lookup_network(applying->state, *name, &network, err);
		if (r < 0)
			return r;
		const struct service *user = user_of(applying->state, network);
		if (user)
			return error_set(err, -EEXIST, "the network %s is in use by %s", network->name, user->name);
		ARRAY_PUSH(&ids, network->id);
	}
	ARRAY_EACH(id, &ids) {
		struct network *network = state_network(applying->state, *id);
		if (!network || network->removed)
			continue; /* named twice */
		outcome_add(applying->outcome, *id, network->name, ACTION_REMOVED)->kind = xstrdup("network");
		remove_network(applying, network);
	}
	return 0;
}
