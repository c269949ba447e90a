/* Making and removing networks, alone or with a stack. */
#include "proto/base/text.h"
#include "store/apply/apply.h"
#include "store/state/networks.h"

/* Subnets that nobody chose are cut from this. Few sites use it themselves. */
#define SUBNET_POOL ((struct subnet){ 0x0ac00000, 11 })
enum { POOL_PREFIX = 22 };

static const struct network *requested(const network_array *networks, const char *name)
{
	ARRAY_EACH(network, networks)
		if (text_equal(network->name, name))
			return network;
	return NULL;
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

struct claim {
	struct subnet subnet;
	const char *name;
};
typedef ARRAY(struct claim) claim_array;

static const struct claim *overlapping(const claim_array *claims, struct subnet subnet)
{
	ARRAY_EACH(claim, claims)
		if (subnets_overlap(claim->subnet, subnet))
			return claim;
	return NULL;
}

static int claim_subnet(claim_array *claims, struct network *network, struct error *err)
{
	struct subnet subnet =
		network->subnet ? network_subnet(network) : (struct subnet){ SUBNET_POOL.first, POOL_PREFIX };
	const struct claim *other;
	while ((other = overlapping(claims, subnet)) && !network->subnet) {
		subnet.first += subnet_size(subnet);
		if (!subnets_overlap(subnet, SUBNET_POOL))
			return error_set(err, -EEXIST,
					 "all of %s is taken, so the network %s needs a subnet of its own",
					 subnet_text(SUBNET_POOL).text, network->name);
	}
	if (other)
		return error_set(err, -EEXIST, "the subnet %s of %s overlaps %s of the network %s", network->subnet,
				 network->name, subnet_text(other->subnet).text, other->name);
	text_replace(&network->subnet, subnet_text(subnet).text);
	*ARRAY_ADD(claims) = (struct claim){ subnet, network->name };
	return 0;
}

/* Gives each new one its subnet. No two overlap, so an address alone tells its network. */
static int settle_subnets(const struct state *state, network_array *networks, struct error *err)
{
	AUTO_ARRAY claim_array claims = { 0 };
	ARRAY_EACH(network, &state->networks)
		*ARRAY_ADD(&claims) = (struct claim){ network_subnet(network), network->name };
	ARRAY_EACH(network, networks)
		if (network->subnet && !state_network_named(state, network->name) &&
		    claim_subnet(&claims, network, err) < 0)
			return -EEXIST;
	ARRAY_EACH(network, networks)
		if (!network->subnet && !state_network_named(state, network->name) &&
		    claim_subnet(&claims, network, err) < 0)
			return -EEXIST;
	return 0;
}

int apply_settle_networks(const struct state *state, struct services_put *put, struct error *err)
{
	ARRAY_EACH(network, &put->networks) {
		const struct network *existing = state_network_named(state, network->name);
		text_replace(&network->stack, put->stack);
		if (existing && check_existing(existing, network, put->stack, err) < 0)
			return -EEXIST;
	}
	ARRAY_EACH(definition, &put->services) {
		if (!definition->spec.networking)
			continue;
		ARRAY_EACH(attachment, &definition->spec.networking->attachments) {
			const struct network *existing = state_network_named(state, attachment->network);
			if ((existing && !existing->removed) || requested(&put->networks, attachment->network))
				continue;
			if (!text_equal(attachment->network, DEFAULT_NETWORK))
				return error_set(
					err, -ENOENT,
					"%s uses the network %s, and there is none; `ctl network create` makes one",
					definition->name, attachment->network);
			*ARRAY_ADD(&put->networks) =
				(struct network){ .name = xstrdup(DEFAULT_NETWORK), .stack = xstrdup("") };
		}
	}
	return put->networks.count > 0 ? settle_subnets(state, &put->networks, err) : 0;
}

void apply_put_networks(struct applying *applying, const struct services_put *put)
{
	struct state *state = applying->state;
	ARRAY_EACH(wanted, &put->networks) {
		struct network *network = state_network_named(state, wanted->name);
		bool is_new = !network || network->removed;
		if (!network) {
			network = ARRAY_ADD(&state->networks);
			*network = (struct network){ .id = applying_new_id(applying),
						     .name = xstrdup(wanted->name),
						     .subnet = xstrdup(wanted->subnet),
						     .internal = wanted->internal,
						     .created_ms = applying->now_ms };
		}
		text_replace(&network->stack, wanted->stack);
		labels_clear(&network->labels);
		labels_set_all(&network->labels, &wanted->labels);
		network->removed = false;
		if (is_new)
			state->generation++;
		if (is_new && put->services.count == 0)
			outcome_add(applying->outcome, network->id, network->name, ACTION_CREATED)->kind =
				xstrdup("network");
	}
}

/* In the middle of an update too, since that may be rolled back. */
static const struct service *user_of(const struct state *state, const struct network *network)
{
	TABLE_EACH(info, state->services) {
		if (info->service.removed)
			continue;
		if (networking_attachment(service_current(&info->service)->spec.networking, network->name))
			return &info->service;
	}
	const struct roster *roster = leases_roster(&state->leases, network->id);
	for (const struct lease *lease = roster ? roster->leases : NULL; lease; lease = lease->next)
		if (!lease->task->service->service.removed && task_is_active(&lease->task->task))
			return &lease->task->service->service;
	return NULL;
}

void apply_remove_stack_networks(struct applying *applying, const char *stack, const network_array *kept)
{
	struct state *state = applying->state;
	for (size_t i = state->networks.count; i-- > 0;) {
		struct network *network = &state->networks.items[i];
		if (network->removed || !text_equal(network->stack, stack) || (kept && requested(kept, network->name)))
			continue;
		const struct service *user = user_of(state, network);
		if (user)
			ARRAY_PUSH(&applying->outcome->warnings,
				   xasprintf("the network %s stays, since %s uses it", network->name, user->name));
		else
			networks_retire(state, network);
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
		networks_retire(applying->state, network);
	}
	return 0;
}
