#include "agent/net/port_rules.h"

#include <netinet/in.h>

#include "proto/base/text.h"

#define PORT_MAP "map ports { type inet_proto . inet_service : verdict; }\n"
#define TO_PORT "meta l4proto . th dport vmap @ports"

static void write_host_table(const struct host_link *host_link, struct buffer *out)
{
	const char *table = host_link->table.text, *link = host_link->name.text;
	struct short_text router_end = ipv4_text(host_link->router_end);
	buffer_printf(out, "add table ip %s\ndelete table ip %s\ntable ip %s {\n" PORT_MAP, table, table, table);
	/*
	 * The link accepts loopback addresses, so that clients of localhost reach published ports. This chain keeps
	 * tasks from using that to reach the host's loopback.
	 */
	buffer_printf(out,
		      "chain guard { type filter hook prerouting priority raw;\n"
		      "iifname \"%s\" ip daddr 127.0.0.0/8 drop; iifname \"%s\" ip saddr != %s drop\n"
		      "iifname != \"%s\" ip daddr %s drop; }\n",
		      link, link, router_end.text, link, router_end.text);
	buffer_add_text(out, "chain arriving { type nat hook prerouting priority -100;\n"
			     "ip daddr != 127.0.0.0/8 fib daddr type local " TO_PORT "; }\n"
			     "chain from_host { type nat hook output priority -100;\n"
			     "fib daddr type local " TO_PORT "; }\n");
	buffer_printf(out,
		      "chain leaving { type nat hook postrouting priority 100;\n"
		      "ip saddr %s masquerade; oifname \"%s\" ip saddr 127.0.0.0/8 masquerade; }\n}\n",
		      router_end.text, link);
}

static void write_router_part(const struct host_link *host_link, uint32_t router, struct buffer *out)
{
	struct short_text router_end = ipv4_text(host_link->router_end), own = ipv4_text(router);
	buffer_add_text(out, "table " ROUTER_TABLE " {\n" PORT_MAP);
	buffer_printf(out,
		      "chain arriving { type nat hook prerouting priority -100;\n"
		      "iifname \"" TO_HOST_LINK "\" ip daddr %s " TO_PORT "\n"
		      "iifname \"" MESH_LINK "\" ip daddr %s " TO_PORT "; }\n",
		      router_end.text, own.text);
	buffer_add_text(out, "}\n");
}

struct choices {
	struct buffer text;
	unsigned count;
};

static void choices_clear(struct choices *choices)
{
	buffer_clear(&choices->text);
}

static void add_choice(struct choices *choices, uint32_t address, uint32_t port)
{
	buffer_separate(&choices->text, ", ");
	buffer_printf(&choices->text, "%u : %s . %u", choices->count++, ipv4_text(address).text, port);
}

static void write_choice(const struct known_port *port, const char *when, const struct choices *choices,
			 struct buffer *out)
{
	if (choices->count > 0)
		buffer_printf(out, "%smeta l4proto %u dnat ip addr . port to numgen inc mod %u map { %s }\n", when,
			      port->protocol, choices->count, buffer_text(&choices->text));
}

/*
 * Writes the router's rules for a published port. Only a task's own node names the task, and other nodes send to that
 * node's router. So a node that has yet to hear of a stop does no harm: its traffic goes to a task that is still there,
 * or on to another node.
 */
static char *router_port_rules(const struct net_state *state, const struct known_port *port, id_array *answerers)
{
	AUTO(choices_clear) struct choices all = { 0 }, local = { 0 }, draining = { 0 };
	bool is_ingress = false;
	ARRAY_EACH(backend, &port->backends) {
		const struct member *member = TABLE_FIND_ID(state->members, backend->task);
		const struct task_attachment *attachment = member ? member_main_attachment(member) : NULL;
		is_ingress |= backend->forward.is_ingress;
		if (attachment && backend->serving && !member->is_withdrawn) {
			add_choice(&all, attachment->address, backend->forward.target);
			add_choice(&local, attachment->address, backend->forward.target);
			ARRAY_PUSH(answerers, attachment->address);
		} else if (attachment && member->is_draining) {
			add_choice(&draining, attachment->address, backend->forward.target);
		} else if (backend->serving && backend->router != 0 && backend->router != state->router) {
			add_choice(&all, backend->router, port->published);
			ARRAY_PUSH(answerers, backend->router);
		}
	}
	struct buffer out = { 0 };
	if (is_ingress) {
		buffer_add_text(&out, "meta mark set " INGRESS_MARK "\n");
		write_choice(port, "iifname \"" MESH_LINK "\" ", local.count > 0 ? &local : &draining, &out);
	}
	write_choice(port, "", &all, &out);
	return buffer_take_text(&out);
}

static char *host_port_rules(const struct rules *rules, const struct known_port *port)
{
	uint32_t host_ip = port->backends.items[port->backends.count - 1].forward.host_ip;
	host_ip = host_ip != 0 ? host_ip : rules->only_host_ip;
	struct buffer out = { 0 };
	if (host_ip != 0)
		buffer_printf(&out, "ip daddr %s ", ipv4_text(host_ip).text);
	buffer_printf(&out, "dnat to %s\n", ipv4_text(rules->host_link.router_end).text);
	return buffer_take_text(&out);
}

/* Changes a port's chain from `*written` to `wanted`, and takes ownership of that. NULL means no chain. */
static void change_chain(const char *table, const struct known_port *port, char **written, char *wanted,
			 struct buffer *out)
{
	AUTO_FREE char *chain = xasprintf("port_%u_%u", port->protocol, port->published);
	AUTO_FREE char *element = xasprintf("element %s ports { %u . %u", table, port->protocol, port->published);
	AUTO_FREE char *before = *written;
	*written = wanted;
	if (!before == !wanted && text_equal(before, wanted))
		return;
	if (before)
		buffer_printf(out, "flush chain %s %s\n", table, chain);
	if (wanted)
		buffer_printf(out, "table %s {\nchain %s {\n%s}\n}\n", table, chain, wanted);
	if (!before)
		buffer_printf(out, "add %s : jump %s }\n", element, chain);
	if (!wanted)
		buffer_printf(out, "delete %s }\ndelete chain %s %s\n", element, table, chain);
}

static void update_port(const struct rules *rules, struct net_state *state, struct known_port *port,
			struct scripts *ret)
{
	bool is_open = port->backends.count > 0;
	AUTO_FREE char *host_table = xasprintf("ip %s", rules->host_link.table.text);
	id_array answerers = { 0 };
	change_chain(host_table, port, &port->host_rules, is_open ? host_port_rules(rules, port) : NULL, &ret->host);
	change_chain(ROUTER_TABLE, port, &port->router_rules,
		     is_open ? router_port_rules(state, port, &answerers) : NULL, &ret->router);
	/* With no backend, conntrack records the router's own addresses as the ones that answer. */
	if (answerers.count == 0) {
		ARRAY_PUSH(&answerers, rules->host_link.router_end);
		ARRAY_PUSH(&answerers, state->router);
	}
	id_array_make_set(&answerers);
	if (port->protocol == IPPROTO_UDP)
		ARRAY_EACH(address, &port->answerers)
			if (!id_set_has(&answerers, *address))
				ARRAY_PUSH(&ret->dropped, *address);
	array_clear(&port->answerers);
	port->answerers = answerers;
	port->has_changed = false;
	if (!is_open)
		port_index_delete(&state->ports, port);
}

void port_rules_update(const struct rules *rules, struct net_state *state, struct scripts *ret)
{
	if (!rules->is_written) {
		write_host_table(&rules->host_link, &ret->host);
		write_router_part(&rules->host_link, state->router, &ret->router);
		TABLE_EACH(port, state->ports.all) {
			free(TAKE(port->host_rules));
			free(TAKE(port->router_rules));
			port_index_mark_changed(&state->ports, port);
		}
	}
	ARRAY_EACH(key, &state->ports.changed) {
		struct known_port *port = TABLE_FIND_ID(state->ports.all, *key);
		if (port)
			update_port(rules, state, port, ret);
	}
	array_clear(&state->ports.changed);
}
