#include "agent/net/manager_ports.h"

#include "agent/net/host_addresses.h"
#include "agent/shim/port_holder.h"
#include "proto/base/text.h"
#include "proto/wire/address.h"

struct manager_port {
	uv_getaddrinfo_t lookup;
	struct manager_ports *owner; /* NULL once it is only waiting for its look-up to end */
	char *text;
	struct address address;
	uint32_t number;
	struct addrinfo *found; /* NULL until its host has been resolved */
	bool is_resolving;
};

static void discard(struct manager_port *port)
{
	port->owner = NULL;
	if (port->is_resolving)
		return;
	uv_freeaddrinfo(port->found);
	free(port->text);
	free(port);
}

static void on_resolved(uv_getaddrinfo_t *lookup, int status, struct addrinfo *found)
{
	struct manager_port *port = (struct manager_port *)lookup;
	port->is_resolving = false;
	port->found = found;
	if (port->owner)
		port->owner->has_changed |= found != NULL;
	else
		discard(port);
}

/* A name is looked up only once a published port has the manager's number, and then off the loop. */
static void resolve(struct manager_port *port)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST };
	if (port->found || port->is_resolving || getaddrinfo(port->address.host, NULL, &hints, &port->found) == 0)
		return;
	hints.ai_flags = 0;
	port->is_resolving =
		uv_getaddrinfo(port->owner->loop, &port->lookup, on_resolved, port->address.host, NULL, &hints) == 0;
}

static void add_if_new(struct manager_ports *ports, const char *text)
{
	ARRAY_EACH(known, &ports->all)
		if (text_equal((*known)->text, text))
			return;
	struct address address;
	if (address_parse(text, &address, &(struct error){ 0 }) < 0)
		return;
	struct manager_port *port = NEW(struct manager_port);
	*port = (struct manager_port){ .owner = ports,
				       .text = xstrdup(text),
				       .address = address,
				       .number = (uint32_t)strtoul(address.port, NULL, 10) };
	ARRAY_PUSH(&ports->all, port);
	ports->has_changed = true;
}

bool manager_ports_follow(struct manager_ports *ports)
{
	for (size_t i = ports->all.count; i-- > 0;) {
		bool is_listed = false;
		for (size_t list = 0; list < COUNT_OF(ports->lists); list++)
			is_listed |= ports->lists[list] && text_listed(ports->lists[list], ports->all.items[i]->text);
		if (!is_listed) {
			discard(ports->all.items[i]);
			ARRAY_REMOVE(&ports->all, &ports->all.items[i]);
			ports->has_changed = true;
		}
	}
	for (size_t list = 0; list < COUNT_OF(ports->lists); list++)
		if (ports->lists[list])
			ARRAY_EACH(text, ports->lists[list])
				add_if_new(ports, *text);
	bool has_changed = ports->has_changed;
	ports->has_changed = false;
	return has_changed;
}

static bool has_number(const struct manager_port *port, uint64_t key)
{
	return port_key_protocol(key) == IPPROTO_TCP && port_key_number(key) == port->number;
}

bool manager_ports_has_number(const struct manager_ports *ports, uint64_t key)
{
	ARRAY_EACH(port, &ports->all)
		if (has_number(*port, key))
			return true;
	return false;
}

/* With SO_REUSEADDR, this bind fails for a listener and cannot get in the way of a manager that is just starting. */
static bool has_listener(struct sockaddr_in address, uint32_t number)
{
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	address.sin_port = htons((uint16_t)number);
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	return bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 && errno == EADDRINUSE;
}

static bool is_needed(const struct manager_port *port, const struct sockaddr *address, uint64_t key, bool is_held)
{
	if (!host_has_address(address))
		return false;
	if (port_key_address(key) == 0)
		return true;
	if (address->sa_family != AF_INET)
		return !is_held;
	const struct sockaddr_in *ipv4 = (const struct sockaddr_in *)address;
	/* The manager may listen on every address. So take the port on another one only while it runs. */
	return ntohl(ipv4->sin_addr.s_addr) == port_key_address(key) ||
	       (!is_held && !has_listener(*ipv4, port->number));
}

const char *manager_ports_owner(struct manager_ports *ports, uint64_t key, bool is_held)
{
	ARRAY_EACH(each, &ports->all) {
		struct manager_port *port = *each;
		if (!has_number(port, key))
			continue;
		resolve(port);
		/* Until its name is resolved, it may be here. */
		if (!port->found)
			return port->text;
		for (const struct addrinfo *found = port->found; found; found = found->ai_next)
			if (is_needed(port, found->ai_addr, key, is_held))
				return port->text;
	}
	return NULL;
}

void manager_ports_close(struct manager_ports *ports)
{
	ARRAY_EACH(port, &ports->all)
		discard(*port);
	array_clear(&ports->all);
}
