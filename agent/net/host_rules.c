#include "agent/net/host_rules.h"

#include "agent/net/map_edit.h"
#include "proto/base/text.h"

#define TO_ROUTER "ipv4_addr . inet_service"

const char *const other_engines_links[] = { "docker", "br-", "podman", "cni", "virbr", "lxcbr", "lxdbr", NULL };

void host_rules_delete_table(const char *name, struct buffer *out)
{
	buffer_printf(out, "add table ip %s\ndelete table ip %s\n", name, name);
}

void host_rules_write_table(const struct host_link *host_link, struct buffer *out)
{
	const char *table = host_link->table.text, *link = host_link->name.text;
	struct short_text router_end = ipv4_text(host_link->router_end);
	host_rules_delete_table(table, out);
	buffer_printf(out,
		      "table ip %s {\n"
		      "map " ONE_ADDRESS_MAP " { type ipv4_addr . inet_proto . inet_service : " TO_ROUTER "; }\n"
		      "map " EVERY_ADDRESS_MAP " { type inet_proto . inet_service : " TO_ROUTER "; }\n",
		      table);
	/*
	 * The link accepts loopback addresses, so that clients of localhost reach published ports. This chain keeps
	 * tasks from using that to reach the host's loopback.
	 */
	buffer_printf(out,
		      "chain guard { type filter hook prerouting priority raw;\n"
		      "iifname \"%s\" ip daddr 127.0.0.0/8 drop; iifname \"%s\" ip saddr != %s drop\n"
		      "iifname != \"%s\" ip daddr %s drop; }\n",
		      link, link, router_end.text, link, router_end.text);
	buffer_add_text(out, "chain published {\n"
			     "dnat ip addr . port to ip daddr . meta l4proto . th dport map @" ONE_ADDRESS_MAP "\n"
			     "dnat ip addr . port to meta l4proto . th dport map @" EVERY_ADDRESS_MAP "; }\n"
			     "chain arriving { type nat hook prerouting priority -100;\n"
			     "ip daddr != 127.0.0.0/8 fib daddr type local jump published; }\n"
			     "chain from_host { type nat hook output priority -100;\n"
			     "fib daddr type local jump published; }\n");
	buffer_printf(out,
		      "chain leaving { type nat hook postrouting priority 100;\n"
		      "ip saddr %s masquerade; oifname \"%s\" ip saddr 127.0.0.0/8 masquerade; }\n}\n",
		      router_end.text, link);
}

void host_rules_write_ports(const struct host_link *host_link, struct open_ports *ports, struct buffer *out)
{
	AUTO_FREE char *table = xasprintf("ip %s", host_link->table.text);
	struct map_edit on_one = { table, ONE_ADDRESS_MAP }, on_every = { table, EVERY_ADDRESS_MAP };
	struct short_text router_end = ipv4_text(host_link->router_end);
	TABLE_EACH(port, ports->all) {
		uint32_t inner = port->is_held ? port->inner : 0, address = port_key_address(port->key);
		if (inner == port->written)
			continue;
		struct map_edit *edit = address != 0 ? &on_one : &on_every;
		AUTO_FREE char *key =
			xasprintf("%s%s%u . %u", address != 0 ? ipv4_text(address).text : "", address != 0 ? " . " : "",
				  port_key_protocol(port->key), port_key_number(port->key));
		if (port->written != 0)
			map_edit_delete(edit, "%s", key);
		if (inner != 0)
			map_edit_add(edit, "%s : %s . %u", key, router_end.text, inner);
		port->written = inner;
	}
	map_edit_finish(&on_one, out);
	map_edit_finish(&on_every, out);
	ports->has_changed = false;
}

/*
 * An engine that starts after us finds forwarding on and relies on it, so its traffic passes too. With br_netfilter,
 * frames that only cross a bridge also come through this hook.
 */
void host_rules_write_forwarding(struct buffer *out)
{
	host_rules_delete_table(FORWARDING_TABLE, out);
	buffer_add_text(out, "table ip " FORWARDING_TABLE " {\nchain passing { type filter hook forward priority 0;\n"
			     "iifname \"" HOST_LINK_PREFIX "*\" accept; oifname \"" HOST_LINK_PREFIX "*\" accept\n"
			     "ct status dnat accept; meta iifkind \"bridge\" meta oifkind \"bridge\" accept\n");
	for (const char *const *prefix = other_engines_links; *prefix; prefix++)
		buffer_printf(out, "iifname \"%s*\" accept; oifname \"%s*\" accept\n", *prefix, *prefix);
	buffer_add_text(out, "drop; }\n}\n");
}
