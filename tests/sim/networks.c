/* Networks with too few addresses for their tasks and virtual IPs, ingress ports, and what agents know of them. */
#include "store/state/networks.h"
#include "proto/base/text.h"
#include "tests/sim/sim.h"

static const char *const services[] = { CRAMPED_STACK "_a", CRAMPED_STACK "_b", CRAMPED_STACK "_c" };
static char *const networks[] = { "tiny0", "tiny1" };

typedef ARRAY(struct endpoint) endpoint_array;

struct notes {
	endpoint_array views[AGENTS]; /* each agent's endpoints of tasks, without what they own */
};

static void create_network(struct sim *sim, struct server *through)
{
	static char *const subnets[] = { "10.1.0.0/29", "10.1.0.0/28", "10.1.0.8/29", "10.1.0.16/29" };
	struct network network = { .name = SIM_PICK(sim, networks), .stack = "" };
	network.subnet = SIM_PICK(sim, subnets);
	operator_submit(through, OP_SERVICES_PUT, &(struct services_put){ "", .networks = { &network, 1 } });
}

static void remove_network(struct sim *sim, struct server *through)
{
	operator_remove(through, OP_NETWORKS_REMOVE, SIM_PICK(sim, networks));
}

static void deploy(struct sim *sim, struct server *through)
{
	static const char *const ports[] = { "", "{target: 80, published: 8080, mode: ingress}",
					     "{target: 80, published: 8081, mode: ingress}",
					     "{target: 80, mode: ingress}" };
	const char *name = SIM_PICK(sim, services) + strlen(CRAMPED_STACK "_");
	const char *network = SIM_PICK(sim, networks);
	const char *port = SIM_PICK(sim, ports);
	const char *mode = sim_below(sim, 3) == 0 ? "dnsrr" : "vip";
	operator_deploy(through, CRAMPED_STACK,
			"{services: {%s: {" CONTAINER ", networks: [%s], ports: [%s], "
			"deploy: {replicas: %" PRIu64 ", endpoint_mode: %s, " QUICKLY "}}}, "
			"networks: {%s: {external: true}}}",
			name, network, port, 1 + sim_below(sim, 4), mode, network);
}

static void roll_back(struct sim *sim, struct server *through)
{
	operator_submit(through, OP_SERVICE_ROLLBACK, &(struct service_rollback){ (char *)SIM_PICK(sim, services) });
}

static void remove_service(struct sim *sim, struct server *through)
{
	operator_remove(through, OP_SERVICES_REMOVE, SIM_PICK(sim, services));
}

/* From the records of tasks and services, and not from the leases. */
static task_address_array addresses_in_use(const struct state *state)
{
	task_address_array all = { 0 };
	STATE_TASKS_EACH(info, state)
		ARRAY_EACH(address, &info->task.addresses)
			if (task_holds(&info->task) && address->network != NETWORK_OF_INGRESS)
				ARRAY_PUSH(&all, *address);
	TABLE_EACH(info, state->services)
		ARRAY_EACH(address, &info->service.virtual_ips)
			ARRAY_PUSH(&all, *address);
	return all;
}

static bool is_full(const struct network *network, const task_address_array *in_use)
{
	uint32_t count = 0;
	ARRAY_EACH(address, in_use)
		count += address->network == network->id;
	return count == subnet_capacity(network_subnet(network));
}

static void check_addresses(struct sim *sim, const struct state *state)
{
	AUTO_ARRAY task_address_array in_use = addresses_in_use(state);
	size_t on_record = 0;
	OBJECTS_EACH(network, network, &state->networks) {
		struct subnet subnet = network_subnet(network);
		ARRAY_EACH(address, &in_use)
			on_record += address->network == network->id &&
				     address->address - subnet.first - 2 < subnet_capacity(subnet);
		sim->report.networks_filled |= is_full(network, &in_use);
	}
	if (on_record != in_use.count)
		SIM_BREAK(sim, "an address is outside its network at index %" PRIu64, state->index);
	ARRAY_EACH(address, &in_use)
		for (const struct task_address *other = in_use.items; other < address; other++)
			if (other->address == address->address)
				SIM_BREAK(sim, "%s is leased twice at index %" PRIu64, ipv4_text(other->address).text,
					  state->index);
}

static void check_ingress_ports(struct sim *sim, const struct state *state)
{
	AUTO_ARRAY id_array published = { 0 };
	TABLE_EACH(info, state->services) {
		ARRAY_EACH(port, &service_current(&info->service)->spec.ports) {
			if (!port->is_ingress || info->service.removed)
				continue;
			if (id_array_has(&published, port->published))
				SIM_BREAK(sim, "two services have the ingress port %u at index %" PRIu64,
					  port->published, state->index);
			ARRAY_PUSH(&published, port->published);
		}
	}
	sim->report.ingress_ports |= published.count > 1;
}

static void check(struct sim *sim, const struct state *state)
{
	check_addresses(sim, state);
	check_ingress_ports(sim, state);
}

static endpoint_array *view_of(const struct model_agent *agent)
{
	return &((struct notes *)agent->sim->notes[FEATURE_NETWORKS])->views[agent->host - SERVERS];
}

static bool is_outdated_by(const struct endpoint *known, const struct network_news *news)
{
	ARRAY_EACH(endpoint, &news->endpoints)
		if (endpoint->key == known->key)
			return true;
	return news->begins || id_array_has(&news->left, known->network) || id_array_has(&news->gone, known->key);
}

static void agent_told(struct model_agent *agent, const struct assignments *told)
{
	endpoint_array *view = view_of(agent);
	if (!told->networks)
		return;
	for (size_t i = view->count; i-- > 0;)
		if (is_outdated_by(&view->items[i], told->networks))
			ARRAY_REMOVE(view, &view->items[i]);
	ARRAY_EACH(endpoint, &told->networks->endpoints)
		if (endpoint->task != 0)
			*ARRAY_ADD(view) = (struct endpoint){ endpoint->key, endpoint->network, endpoint->task,
							      .serving = endpoint->serving };
}

static bool is_on_network(const struct node_info *node, uint64_t network)
{
	NODE_TASKS_EACH(info, node)
		ARRAY_EACH(address, &info->task.addresses)
			if (task_holds(&info->task) && address->network == network)
				return true;
	return network == NETWORK_OF_INGRESS;
}

static bool knows(const endpoint_array *view, const struct task_info *info, const struct task_address *address)
{
	ARRAY_EACH(known, view)
		if (known->key == lease_key(info->task.id, address))
			return known->task == info->task.id && known->serving == task_is_serving(info);
	return false;
}

static bool view_is_true(const struct model_agent *agent, const struct state *state, struct error *why)
{
	size_t count = 0;
	STATE_TASKS_EACH(info, state) {
		ARRAY_EACH(address, &info->task.addresses) {
			if (!task_holds(&info->task) ||
			    !is_on_network(state_node(state, agent->node), address->network))
				continue;
			if (!knows(view_of(agent), info, address))
				return error_set(why, false, "%s has old news of a task of %s", agent->name,
						 info->service->service.name);
			count++;
		}
	}
	return count == view_of(agent)->count ||
	       error_set(why, false, "%s knows of an endpoint that is gone", agent->name);
}

static bool has_converged(struct sim *sim, const struct state *state, struct error *why)
{
	AUTO_ARRAY task_address_array in_use = addresses_in_use(state);
	for (size_t i = 0; i < COUNT_OF(services); i++) {
		const struct service_info *info = state_service_named(state, services[i]);
		if (!info)
			continue;
		const struct networking *networking = service_current(&info->service)->spec.networking;
		const struct network *network = state_network_named(state, networking->attachments.items[0].network);
		bool may_wait = !network || network->removed || is_full(network, &in_use);
		if (!may_wait && !workload_service_runs(state, services[i], why))
			return false;
	}
	EACH_AGENT(agent, sim)
		if (!view_is_true(agent, state, why))
			return false;
	return true;
}

static void clear_notes(void *notes)
{
	for (size_t i = 0; i < AGENTS; i++)
		array_clear(&((struct notes *)notes)->views[i]);
}

static const struct workload_change changes[] = {
	{ 1500, create_network }, { 3000, remove_network }, { 1200, deploy },
	{ 3000, roll_back },      { 5000, remove_service }, { 0 },
};

const struct feature networks_feature = { .changes = changes,
					  .notes_size = sizeof(struct notes),
					  .clear_notes = clear_notes,
					  .check = check,
					  .agent_told = agent_told,
					  .has_converged = has_converged };
