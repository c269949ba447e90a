#include "manager/dispatcher/endpoints.h"

#include <netinet/in.h>

#include "proto/base/text.h"
#include "store/state/networks.h"

/* The most endpoints, names and ports in one message. A name has at most 253 bytes, so that fits in a frame. */
enum { ITEMS_A_MESSAGE = 8192 };

void endpoint_feed_clear(struct endpoint_feed *feed)
{
	array_clear(&feed->networks);
	array_clear(&feed->left);
	array_clear(&feed->changed);
	*feed = (struct endpoint_feed){ 0 };
}

bool endpoint_feed_note(struct endpoint_feed *feed, uint64_t network, uint64_t key)
{
	bool follows = id_set_has(&feed->networks, network);
	if (follows)
		ARRAY_PUSH(&feed->changed, key);
	return follows;
}

void endpoint_feed_leave(struct endpoint_feed *feed, uint64_t network)
{
	ARRAY_EACH(followed, &feed->networks) {
		if (*followed == network) {
			ARRAY_REMOVE(&feed->networks, followed);
			ARRAY_PUSH(&feed->left, network);
			return;
		}
	}
}

static void add_forwards(const struct service_spec *spec, bool only_ingress, forward_array *ret)
{
	static const uint32_t numbers[] = {
		[PROTOCOL_TCP] = IPPROTO_TCP, [PROTOCOL_UDP] = IPPROTO_UDP, [PROTOCOL_SCTP] = IPPROTO_SCTP
	};
	ARRAY_EACH(port, &spec->ports) {
		struct forward forward = { .protocol = numbers[port->protocol],
					   .published = port->published,
					   .target = port->target,
					   .host_ip = 0,
					   .is_ingress = port->is_ingress };
		ipv4_parse(port->host_ip, &forward.host_ip);
		if (port->published != 0 && (port->is_ingress || !only_ingress))
			ARRAY_PUSH(ret, forward);
	}
}

struct task_network *task_network_of(const struct state *state, const struct task_info *task)
{
	const struct service_spec *spec = &task->profile->spec;
	if (!spec->networking)
		return NULL;
	struct task_network *made = NEW(struct task_network);
	struct networking options = *spec->networking;
	options.attachments.count = 0;
	schema_copy(&networking_schema, &made->options, &options);
	add_forwards(spec, false, &made->ports);
	ARRAY_EACH(address, &task->task.addresses) {
		const struct network *network = state_network(state, address->network);
		if (network)
			*ARRAY_ADD(&made->attachments) =
				(struct task_attachment){ .network = network->id,
							  .address = address->address,
							  .prefix_length = network_subnet(network).length,
							  .internal = network->internal };
	}
	return made;
}

static void add_name(string_array *names, const char *name)
{
	ARRAY_EACH(known, names)
		if (strcasecmp(*known, name) == 0)
			return;
	ARRAY_PUSH(names, xstrdup(name));
}

static void describe(const struct state *state, const struct lease *lease, struct endpoint *ret)
{
	const struct node *node = &state_node(state, lease->node)->node;
	*ret = (struct endpoint){
		.key = lease->key, .network = lease->network, .node = lease->node, .router = node->router
	};
	if (!lease->task) {
		ipv4_parse(node->description.address, &ret->host);
		return;
	}
	const struct service_spec *spec = &lease->task->profile->spec;
	ret->task = lease->task->task.id;
	ret->serving = task_is_serving(lease->task);
	if (lease->network == NETWORK_OF_INGRESS) {
		add_forwards(spec, true, &ret->ports);
		return;
	}
	const struct network *network = state_network(state, lease->network);
	const struct attachment *attachment = network ? networking_attachment(spec->networking, network->name) : NULL;
	add_name(&ret->names, lease->task->service->service.name); /* first: it tells the agent which are its peers */
	if (attachment)
		ARRAY_EACH(alias, &attachment->aliases)
			add_name(&ret->names, *alias);
}

static void follow_networks(struct endpoint_feed *feed, const struct state *state, const struct node_info *node)
{
	id_array wanted = { 0 };
	ARRAY_PUSH(&wanted, NETWORK_OF_INGRESS);
	NODE_TASKS_EACH(task, node)
		if (task_holds(&task->task))
			ARRAY_EACH(address, &task->task.addresses)
				ARRAY_PUSH(&wanted, address->network);
	if (wanted.count > 1 || leases_on(&state->leases, NETWORK_OF_INGRESS))
		ARRAY_PUSH(&wanted, NETWORK_OF_ROUTERS);
	id_array_make_set(&wanted);
	ARRAY_EACH(network, &feed->networks)
		if (!id_set_has(&wanted, *network))
			ARRAY_PUSH(&feed->left, *network);
	ARRAY_EACH(network, &wanted) {
		const struct network_leases *on_network = leases_on(&state->leases, *network);
		if (on_network && !id_set_has(&feed->networks, *network))
			for (const struct lease *lease = on_network->leases; lease; lease = lease->next)
				ARRAY_PUSH(&feed->changed, lease->key);
	}
	array_clear(&feed->networks);
	feed->networks = wanted;
}

bool endpoint_feed_next(struct endpoint_feed *feed, const struct state *state, const struct node_info *node,
			struct network_news **ret)
{
	if (!node || node->node.router == 0 || !node->node.description.does_networks)
		return false;
	struct network_news news = { node->node.router, .begins = !feed->has_begun };
	if (news.begins) {
		endpoint_feed_clear(feed);
		feed->has_begun = feed->is_sending_everything = true;
	}
	follow_networks(feed, state, node);
	news.left = feed->left;
	feed->left = (id_array){ 0 };
	id_array_make_set(&feed->changed);
	for (size_t items = 0; feed->changed.count > 0 && items < ITEMS_A_MESSAGE; items++) {
		uint64_t key = feed->changed.items[--feed->changed.count];
		const struct lease *lease = leases_find(&state->leases, key);
		if (!lease || !id_set_has(&feed->networks, lease->network)) {
			ARRAY_PUSH(&news.gone, key);
			continue;
		}
		struct endpoint *endpoint = ARRAY_ADD(&news.endpoints);
		describe(state, lease, endpoint);
		items += endpoint->names.count + endpoint->ports.count;
	}
	bool has_more = feed->changed.count > 0;
	news.completes = feed->is_sending_everything && !has_more;
	feed->is_sending_everything &= has_more;
	if (news.begins || news.completes || news.left.count + news.gone.count + news.endpoints.count > 0)
		*ret = xmemdup(&news, sizeof(news));
	return has_more;
}
