#include "agent/net/port_index.h"

void port_index_mark_changed(struct port_index *index, struct known_port *port)
{
	if (!port->has_changed)
		ARRAY_PUSH(&index->changed, port->key);
	port->has_changed = true;
}

static struct known_port *touch_port(struct port_index *index, const struct forward *forward)
{
	uint64_t key = (uint64_t)forward->protocol << 32 | forward->published;
	struct known_port *port = TABLE_FIND_ID(index->all, key);
	if (!port) {
		port = NEW(struct known_port);
		*port = (struct known_port){ key, forward->protocol, forward->published };
		TABLE_ADD_ID(index->all, key, port);
	}
	port_index_mark_changed(index, port);
	return port;
}

void port_index_delete(struct port_index *index, struct known_port *port)
{
	TABLE_DELETE(index->all, port);
	array_clear(&port->backends);
	array_clear(&port->answerers);
	free(port->host_rules);
	free(port->router_rules);
	free(port);
}

static void add_backend(struct port_index *index, struct backend backend)
{
	struct known_port *port = touch_port(index, &backend.forward);
	ARRAY_PUSH(&port->backends, backend);
}

static void remove_backend(struct port_index *index, uint64_t task, const struct forward *forward)
{
	struct known_port *port = touch_port(index, forward);
	ARRAY_EACH(backend, &port->backends) {
		if (backend->task == task) {
			ARRAY_REMOVE(&port->backends, backend);
			return;
		}
	}
}

void port_index_add_endpoint(struct port_index *index, const struct endpoint *endpoint)
{
	ARRAY_EACH(forward, &endpoint->ports)
		add_backend(index, (struct backend){ .task = endpoint->task,
						     .router = endpoint->router,
						     .forward = *forward,
						     .serving = endpoint->serving });
}

void port_index_remove_endpoint(struct port_index *index, const struct endpoint *endpoint)
{
	ARRAY_EACH(forward, &endpoint->ports)
		remove_backend(index, endpoint->task, forward);
}

void port_index_add_member(struct port_index *index, uint64_t task, const forward_array *ports)
{
	ARRAY_EACH(forward, ports)
		if (!forward->is_ingress)
			add_backend(index, (struct backend){ .task = task, .forward = *forward, .serving = true });
	port_index_member_changed(index, ports);
}

void port_index_member_changed(struct port_index *index, const forward_array *ports)
{
	ARRAY_EACH(forward, ports)
		touch_port(index, forward);
}

void port_index_remove_member(struct port_index *index, uint64_t task, const forward_array *ports)
{
	port_index_member_changed(index, ports);
	ARRAY_EACH(forward, ports)
		if (!forward->is_ingress)
			remove_backend(index, task, forward);
}

bool port_index_is_in_use(const struct port_index *index)
{
	TABLE_EACH(port, index->all)
		if (port->backends.count > 0)
			return true;
	return false;
}

void port_index_clear(struct port_index *index)
{
	TABLE_EACH(port, index->all)
		port_index_delete(index, port);
	array_clear(&index->changed);
}
