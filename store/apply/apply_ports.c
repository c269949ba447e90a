/*
 * Checking and choosing published ports. An ingress port belongs to one service on every node, for its address.
 * Services may share a host port's number, and the scheduler keeps their tasks apart.
 */
#include "proto/base/text.h"
#include "store/apply/apply.h"
#include "store/state/ports.h"

struct holder {
	const char *service;
	const struct port *port;
};

/* The holders of one port number of one protocol. Each has it on another address, or in another mode. */
struct number {
	uint64_t key;
	ARRAY(struct holder) holders;
	UT_hash_handle hh;
};

static void numbers_free(struct number **numbers)
{
	TABLE_EACH(number, *numbers)
		array_clear(&number->holders);
	TABLE_FREE(*numbers);
}

static uint64_t key_of(int protocol, uint32_t published)
{
	return (uint64_t)protocol << 32 | published;
}

static void hold(struct number **numbers, const char *service, const struct port *port)
{
	uint64_t key = key_of(port->protocol, port->published);
	if (port->published == 0)
		return;
	struct number *number = TABLE_FIND_ID(*numbers, key);
	if (!number) {
		number = NEW(struct number);
		number->key = key;
		TABLE_ADD_ID(*numbers, key, number);
	}
	ARRAY_EACH(holder, &number->holders)
		if (holder->port->is_ingress == port->is_ingress && port_address(holder->port) == port_address(port))
			return;
	ARRAY_PUSH(&number->holders, ((struct holder){ service, port }));
}

static bool is_running(const struct service_info *service, uint32_t version)
{
	SERVICE_TASKS_EACH(task, service)
		if (task->task.version == version && task_is_active(&task->task))
			return true;
	return false;
}

static void hold_others(const struct state *state, const struct services_put *put, struct number **numbers)
{
	AUTO_ARRAY id_array redefined = { 0 };
	ARRAY_EACH(definition, &put->services) {
		const struct service_info *existing = state_service_named(state, definition->name);
		if (existing)
			ARRAY_PUSH(&redefined, existing->service.id);
	}
	id_array_make_set(&redefined);
	TABLE_EACH(info, state->services) {
		const struct service *service = &info->service;
		bool is_pruned = put->prune && *put->stack && text_equal(service->stack, put->stack);
		if (service->removed || is_pruned || id_set_has(&redefined, service->id))
			continue;
		ARRAY_EACH(version, &service->versions)
			if (version->spec.ports.count > 0 &&
			    (version == service_current(service) || is_running(info, version->number)))
				ARRAY_EACH(port, &version->spec.ports)
					hold(numbers, service->name, port);
	}
}

/* Keeps the port numbers that were chosen before, so that deploying the same file again changes nothing. */
static void keep_choices(const struct state *state, struct service_definition *definition)
{
	const struct service_info *existing = state_service_named(state, definition->name);
	if (!existing)
		return;
	ARRAY_EACH(old, &service_current(&existing->service)->spec.ports) {
		ARRAY_EACH(port, &definition->spec.ports) {
			if (port->published == 0 && port->least_choice != 0 && port->target == old->target &&
			    port->protocol == old->protocol && port->least_choice == old->least_choice &&
			    port->most_choice == old->most_choice) {
				port->published = old->published;
				break;
			}
		}
	}
}

static const struct node *find_old_agent(const struct state *state)
{
	const struct node *first = NULL;
	TABLE_EACH(info, state->nodes)
		if (node_version(&info->node) < CLUSTER_1_1 && (!first || strcmp(info->node.name, first->name) < 0))
			first = &info->node;
	return first;
}

static int refuse(const char *service, const struct port *port, const struct holder *holder, const char *remedy,
		  struct error *err)
{
	return error_set(err, -EEXIST, "%s cannot publish port %u/%s, which %s has as %s port%s", service,
			 port->published, enum_name(protocol_names, port->protocol), holder->service,
			 holder->port->is_ingress ? "an ingress" : "a host", remedy);
}

static int check_holder(const struct state *state, const char *service, const struct port *port,
			const struct holder *holder, struct error *err)
{
	if (!holder->port->is_ingress && !port->is_ingress)
		return 0;
	if (!cluster_is_at(state, CLUSTER_1_1) || ports_clash(holder->port, port))
		return refuse(service, port, holder, "", err);
	const struct node *old = find_old_agent(state);
	if (!old)
		return 0;
	AUTO_FREE char *remedy = xasprintf(
		" on another address; that needs Paddock 1.1.0 on every node, so upgrade or remove %s", old->name);
	return refuse(service, port, holder, remedy, err);
}

/*
 * Whether the service already publishes this port on a manager's own. Release 1.0.0 allowed that, and the manager may
 * have joined later. Such a service can still be updated, since agents leave the port to the manager and report it.
 */
static bool was_in_managers_way(const struct state *state, const char *service, const struct port *port)
{
	const struct service_info *existing = state_service_named(state, service);
	if (!existing)
		return false;
	const struct service_spec *spec = &service_current(&existing->service)->spec;
	ARRAY_EACH(old, &spec->ports)
		if (ports_share_number(old, port) && port_address(old) == port_address(port) &&
		    old->is_ingress == port->is_ingress)
			return ports_manager_in_way(state, spec, old) != NULL;
	return false;
}

static int check_managers(const struct state *state, const struct service_definition *definition,
			  const struct port *port, struct error *err)
{
	const struct manager_record *manager = ports_manager_in_way(state, &definition->spec, port);
	if (!manager || was_in_managers_way(state, definition->name, port))
		return 0;
	return error_set(err, -EEXIST,
			 "%s cannot publish port %s, since the manager %s listens on %s; publish another port",
			 definition->name, port_text(port).text, manager->name, manager->address);
}

static int claim(const struct state *state, struct number **numbers, const struct service_definition *definition,
		 const struct port *port, struct error *err)
{
	bool is_by_address = cluster_is_at(state, CLUSTER_1_1);
	if (is_by_address && check_managers(state, definition, port, err) < 0)
		return -EEXIST;
	const struct number *number = TABLE_FIND_ID(*numbers, key_of(port->protocol, port->published));
	/* Release 1.0.0 looks at the first holder alone. */
	for (size_t i = 0; number && i < (is_by_address ? number->holders.count : 1); i++)
		if (check_holder(state, definition->name, port, &number->holders.items[i], err) < 0)
			return -EEXIST;
	hold(numbers, definition->name, port);
	return 0;
}

static int choose(const struct state *state, struct number **numbers, const struct service_definition *definition,
		  struct port *port, struct error *err)
{
	struct port tried = *port;
	for (tried.published = port->least_choice; tried.published <= MIN(port->most_choice, UINT16_MAX);
	     tried.published++) {
		if (tried.published == VXLAN_PORT || TABLE_FIND_ID(*numbers, key_of(port->protocol, tried.published)) ||
		    (cluster_is_at(state, CLUSTER_1_1) && ports_manager_in_way(state, &definition->spec, &tried)))
			continue;
		port->published = tried.published;
		return claim(state, numbers, definition, port, err);
	}
	return error_set(err, -EEXIST, "%s needs a port from %u to %u, and all are taken", definition->name,
			 port->least_choice, port->most_choice);
}

int apply_choose_ports(const struct state *state, struct services_put *put, struct error *err)
{
	size_t ports = 0;
	ARRAY_EACH(definition, &put->services)
		ports += definition->spec.ports.count;
	if (ports == 0)
		return 0;
	AUTO(numbers_free) struct number *numbers = NULL;
	hold_others(state, put, &numbers);
	ARRAY_EACH(definition, &put->services) {
		keep_choices(state, definition);
		ARRAY_EACH(port, &definition->spec.ports)
			if (claim(state, &numbers, definition, port, err) < 0)
				return -EEXIST;
	}
	ARRAY_EACH(definition, &put->services)
		ARRAY_EACH(port, &definition->spec.ports)
			if (port->published == 0 && port->least_choice != 0 &&
			    choose(state, &numbers, definition, port, err) < 0)
				return -EEXIST;
	return 0;
}

int apply_foresee_manager_ports(const struct state *state, const struct services_put *put, struct error *err)
{
	if (cluster_is_at(state, CLUSTER_1_1))
		return 0;
	/* The ports are chosen in a copy, which borrows all else. */
	struct services_put trial = { .stack = put->stack, .prune = put->prune };
	ARRAY_EACH(definition, &put->services) {
		struct service_definition *copy = ARRAY_ADD(&trial.services);
		*copy = *definition;
		copy->spec.ports = (port_array){ 0 };
		ARRAY_EACH(port, &definition->spec.ports)
			ARRAY_PUSH(&copy->spec.ports, *port);
	}
	apply_choose_ports(state, &trial, &(struct error){ 0 });
	int r = 0;
	ARRAY_EACH(copy, &trial.services) {
		ARRAY_EACH(port, &copy->spec.ports)
			r = r ?: check_managers(state, copy, port, err);
		array_clear(&copy->spec.ports);
	}
	array_clear(&trial.services);
	return r;
}
