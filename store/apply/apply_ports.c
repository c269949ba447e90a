/*
 * Checking and choosing published ports. An ingress port belongs to one service on every node. Services may share a
 * host port's number, and the scheduler keeps their tasks apart.
 */
#include "proto/base/text.h"
#include "store/apply/apply.h"

struct holder {
	uint64_t key;
	const char *service;
	bool is_ingress;
	UT_hash_handle hh;
};

static void holders_free(struct holder **holders)
{
	TABLE_FREE(*holders);
}

static uint64_t key_of(int protocol, uint32_t published)
{
	return (uint64_t)protocol << 32 | published;
}

static void hold(struct holder **holders, const char *service, const struct port *port)
{
	uint64_t key = key_of(port->protocol, port->published);
	if (port->published == 0 || TABLE_FIND_ID(*holders, key))
		return;
	struct holder *holder = NEW(struct holder);
	*holder = (struct holder){ key, service, port->is_ingress };
	TABLE_ADD_ID(*holders, key, holder);
}

static bool is_running(const struct service_info *service, uint32_t version)
{
	SERVICE_TASKS_EACH(task, service)
		if (task->task.version == version && task_is_active(&task->task))
			return true;
	return false;
}

static void hold_others(const struct state *state, const struct services_put *put, struct holder **holders)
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
					hold(holders, service->name, port);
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

static int claim(struct holder **holders, const char *service, const struct port *port, struct error *err)
{
	const struct holder *holder = TABLE_FIND_ID(*holders, key_of(port->protocol, port->published));
	if (holder && (holder->is_ingress || port->is_ingress))
		return error_set(err, -EEXIST, "%s cannot publish port %u/%s, which %s has as %s port", service,
				 port->published, enum_name(protocol_names, port->protocol), holder->service,
				 holder->is_ingress ? "an ingress" : "a host");
	hold(holders, service, port);
	return 0;
}

static int choose(struct holder **holders, const char *service, struct port *port, struct error *err)
{
	for (uint32_t number = port->least_choice; number <= MIN(port->most_choice, UINT16_MAX); number++) {
		if (number != VXLAN_PORT && !TABLE_FIND_ID(*holders, key_of(port->protocol, number))) {
			port->published = number;
			return claim(holders, service, port, err);
		}
	}
	return error_set(err, -EEXIST, "%s needs a port from %u to %u, and all are taken", service, port->least_choice,
			 port->most_choice);
}

int apply_choose_ports(const struct state *state, struct services_put *put, struct error *err)
{
	size_t ports = 0;
	ARRAY_EACH(definition, &put->services)
		ports += definition->spec.ports.count;
	if (ports == 0)
		return 0;
	AUTO(holders_free) struct holder *holders = NULL;
	hold_others(state, put, &holders);
	ARRAY_EACH(definition, &put->services) {
		keep_choices(state, definition);
		ARRAY_EACH(port, &definition->spec.ports)
			if (claim(&holders, definition->name, port, err) < 0)
				return -EEXIST;
	}
	ARRAY_EACH(definition, &put->services)
		ARRAY_EACH(port, &definition->spec.ports)
			if (port->published == 0 && port->least_choice != 0 &&
			    choose(&holders, definition->name, port, err) < 0)
				return -EEXIST;
	return 0;
}
