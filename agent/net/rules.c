#include "agent/net/rules.h"

#include "agent/net/port_rules.h"
#include "agent/net/virtual_rules.h"
#include "proto/base/text.h"

static void write_router_table(const struct host_link *host_link, uint32_t router, struct buffer *out)
{
	struct short_text router_end = ipv4_text(host_link->router_end), own = ipv4_text(router);
	buffer_add_text(out, "add table " ROUTER_TABLE "\ndelete table " ROUTER_TABLE "\n"
			     "table " ROUTER_TABLE " {\nchain networks {}\nchain " SAME_NETWORK_CHAIN " {}\n");
	virtual_rules_declare(router, out);
	buffer_printf(out, "set " UDP_TARGETS " { type ipv4_addr; flags dynamic, timeout; timeout %ds; }\n",
		      UDP_TARGET_TIMEOUT_S);
	buffer_add_text(out, "chain guard { type filter hook prerouting priority raw;\n"
			     "iifname != \"lo\" fib saddr . iif oif missing drop; }\n");
	/*
	 * Drop VXLAN packets on their way to the host, since a task that could send them could join any network. Lower
	 * the MSS of each side to what its own router can carry, since nodes' MTUs may differ. The policy is not to
	 * drop, because a table that is being replaced has its policy, and no rules, for a moment.
	 */
	buffer_printf(out,
		      "chain passing { type filter hook forward priority 0;\n"
		      "oifname \"" TO_HOST_LINK "\" udp dport %d drop\n"
		      "tcp flags & (syn | rst) == syn tcp option maxseg size set rt mtu\n"
		      "meta l4proto udp ct status dnat update @" UDP_TARGETS " { ct reply ip saddr }\n"
		      "ct state established,related accept; ct state invalid drop\n"
		      "jump " VIRTUAL_PASSING_CHAIN "; ct status dnat accept\n"
		      "iifname != \"" TO_HOST_LINK "\" jump networks\n"
		      "reject with icmp type admin-prohibited; }\n",
		      VXLAN_PORT);
	buffer_printf(out,
		      "chain leaving { type nat hook postrouting priority 100;\n"
		      "meta mark " INGRESS_MARK " snat to %s; oifname \"" TO_HOST_LINK "\" snat to %s; }\n}\n",
		      own.text, router_end.text);
}

static char *subnet_rules(const struct net_state *state)
{
	AUTO_ARRAY id_array seen = { 0 };
	AUTO_BUFFER struct buffer out = { 0 }, same = { 0 };
	TABLE_EACH(member, state->members) {
		ARRAY_EACH(attachment, &member->network.attachments) {
			if (id_array_has(&seen, attachment->network))
				continue;
			ARRAY_PUSH(&seen, attachment->network);
			struct short_text subnet = subnet_text(attachment_subnet(attachment));
			buffer_printf(&out, "ip saddr %s ip daddr %s oifname != \"" TO_HOST_LINK "\" accept\n",
				      subnet.text, subnet.text);
			buffer_printf(&same, "ip saddr %s ip daddr %s return\n", subnet.text, subnet.text);
			if (!attachment->internal)
				buffer_printf(&out, "ip saddr %s ip daddr != %s oifname \"" TO_HOST_LINK "\" accept\n",
					      subnet.text, subnet.text);
		}
	}
	return xasprintf("chain networks {\n%s}\nchain " SAME_NETWORK_CHAIN " {\n%saccept\n}\n", buffer_text(&out),
			 buffer_text(&same));
}

void rules_update(struct rules *rules, struct net_state *state, bool members_have_changed, struct scripts *ret)
{
	if (!rules->is_written) {
		write_router_table(&rules->host_link, state->router, &ret->router);
		free(TAKE(rules->subnets));
	}
	if (!rules->is_written || members_have_changed) {
		AUTO_FREE char *subnets = subnet_rules(state);
		if (!text_equal(subnets, rules->subnets))
			buffer_printf(&ret->router,
				      "flush chain " ROUTER_TABLE " networks\n"
				      "flush chain " ROUTER_TABLE " " SAME_NETWORK_CHAIN "\n"
				      "table " ROUTER_TABLE " {\n%s}\n",
				      subnets);
		text_replace(&rules->subnets, subnets);
	}
	virtual_rules_update(state, !rules->is_written, ret);
	port_rules_update(rules, state, ret);
	rules->is_written = true;
}

void scripts_clear(struct scripts *scripts)
{
	buffer_clear(&scripts->router);
	array_clear(&scripts->dropped);
	array_clear(&scripts->dropped_for_udp);
}
