/*
 * A port has no rule of its own. One map sends its packets to a chain that counts to the number of its backends, and
 * another gives the backend for the port and that count. Packets from other nodes try a second pair of maps first,
 * which has only this node's tasks.
 */
#include "agent/net/port_rules.h"

#include "agent/net/map_edit.h"
#include "agent/net/standing.h"
#include "proto/base/text.h"

#define PORT "meta l4proto . th dport"
/* Ports that share a chain share its counter, and could each get only some of its values. So they are spread out. */
enum { COUNTERS = 61 };

enum chain_kind { CHAIN_HOST, CHAIN_INGRESS, CHAIN_LOCAL };
static const char *const kind_names[] = { "host", "ingress", "local" };

struct edits {
	struct port_index *index;
	struct map_edit ports, backends, local_ports, local_backends, encrypted_ports;
};

static void write_fixed_part(const struct host_link *host_link, uint32_t router, struct buffer *out)
{
	struct short_text router_end = ipv4_text(host_link->router_end), own = ipv4_text(router);
	buffer_add_text(out, "table " ROUTER_TABLE " {\n");
	for (int is_local = 0; is_local < 2; is_local++)
		buffer_printf(
			out,
			"map %1$sports { type inet_proto . inet_service : verdict; }\n"
			"map %1$sport_backends { type inet_proto . inet_service . mark : ipv4_addr . inet_service; }\n",
			is_local ? "local_" : "");
	buffer_printf(out,
		      "chain relayed { " PORT " vmap @local_ports; " PORT " vmap @ports; }\n"
		      "chain arriving { type nat hook prerouting priority -100;\n"
		      "iifname \"" TO_HOST_LINK "\" ip daddr %s " PORT " vmap @ports\n"
		      "iifname \"" ANY_MESH_LINK "\" ip daddr %s goto relayed\n"
		      "iifname \"" ENCRYPTED_LINK "\" ip daddr %s goto relayed; }\n}\n",
		      router_end.text, own.text, ipv4_text(TWIN_OF(router)).text);
}

static uint64_t chain_key(enum chain_kind kind, uint32_t protocol, uint32_t number, size_t choices)
{
	return (uint64_t)choices << 16 | (number + protocol) % COUNTERS << 8 | kind;
}

static struct short_text chain_name(uint64_t key)
{
	struct short_text name;
	snprintf(name.text, sizeof(name.text), "%.7s_%u_%u", kind_names[key & 0xff], (uint32_t)(key >> 16),
		 (uint8_t)(key >> 8));
	return name;
}

static struct chain_use *use_of(struct port_index *index, uint64_t key)
{
	struct chain_use *use = TABLE_FIND_ID(index->chains, key);
	if (!use) {
		use = NEW(struct chain_use);
		use->key = key;
		TABLE_ADD_ID(index->chains, key, use);
	}
	return use;
}

/* The count goes through the connection's mark, since nft 1.0.6 cannot read back a map whose key has a `numgen`. */
static void add_new_chains(struct port_index *index, struct buffer *out)
{
	TABLE_EACH(use, index->chains) {
		enum chain_kind kind = use->key & 0xff;
		if (!use->exists)
			buffer_printf(out,
				      "table " ROUTER_TABLE " { chain %s { %sct mark set numgen inc mod %u "
				      "dnat ip addr . port to " PORT " . ct mark map @%sport_backends; }; }\n",
				      chain_name(use->key).text,
				      kind == CHAIN_HOST ? "" : "meta mark set " INGRESS_MARK " ",
				      (uint32_t)(use->key >> 16), kind == CHAIN_LOCAL ? "local_" : "");
		use->exists = true;
	}
}

static void delete_unused_chains(struct port_index *index, struct buffer *out)
{
	TABLE_EACH(use, index->chains) {
		if (use->ports > 0)
			continue;
		buffer_printf(out, "delete chain " ROUTER_TABLE " %s\n", chain_name(use->key).text);
		TABLE_DELETE(index->chains, use);
		free(use);
	}
}

/* Takes one `choice` out of a sorted list in which it may repeat, by marking its place in `is_taken`. */
static bool take(const id_array *sorted, bool *is_taken, uint64_t choice)
{
	size_t at = 0;
	for (size_t end = sorted->count; at < end;) {
		size_t middle = (at + end) / 2;
		if (sorted->items[middle] < choice || (sorted->items[middle] == choice && is_taken[middle]))
			at = middle + 1;
		else
			end = middle;
	}
	bool has = at < sorted->count && sorted->items[at] == choice;
	if (has)
		is_taken[at] = true;
	return has;
}

/* Makes `written` hold the choices of `wanted`. Those that stay keep their places, so few elements change. */
static void change_choices(struct map_edit *edit, uint32_t protocol, uint32_t number, id_array *written,
			   const id_array *wanted)
{
	AUTO_FREE bool *is_taken = xcalloc(wanted->count + 1, sizeof(bool));
	for (size_t i = 0; i < written->count; i++) {
		if (i < wanted->count && take(wanted, is_taken, written->items[i]))
			continue;
		map_edit_delete(edit, "%u . %u . %zu", protocol, number, i);
		written->items[i] = 0;
	}
	written->count = MIN(written->count, wanted->count);
	for (size_t i = 0, next = 0; i < wanted->count; i++) {
		if (i == written->count)
			ARRAY_PUSH(written, 0);
		if (written->items[i] != 0)
			continue;
		while (is_taken[next])
			next++;
		uint64_t choice = written->items[i] = wanted->items[next++];
		map_edit_add(edit, "%u . %u . %zu : %s . %u", protocol, number, i,
			     ipv4_text((uint32_t)(choice >> 16)).text, (uint16_t)choice);
	}
}

static void change_verdict(struct edits *edits, bool is_local, uint32_t protocol, const struct written_port *from,
			   const struct written_port *to)
{
	struct map_edit *edit = is_local ? &edits->local_ports : &edits->ports;
	const struct written_port *ends[] = { from, to };
	uint64_t chains[2];
	for (size_t i = 0; i < 2; i++) {
		size_t count = is_local ? ends[i]->local_choices.count : ends[i]->choices.count;
		enum chain_kind kind = is_local ? CHAIN_LOCAL : ends[i]->is_ingress ? CHAIN_INGRESS : CHAIN_HOST;
		chains[i] = count > 0 ? chain_key(kind, protocol, from->number, count) : 0;
	}
	if (chains[0] == chains[1])
		return;
	if (chains[0] != 0) {
		map_edit_delete(edit, "%u . %u", protocol, from->number);
		use_of(edits->index, chains[0])->ports--;
	}
	if (chains[1] != 0) {
		map_edit_add(edit, "%u . %u : goto %s", protocol, from->number, chain_name(chains[1]).text);
		use_of(edits->index, chains[1])->ports++;
	}
}

static void change_elements(struct edits *edits, uint32_t protocol, struct written_port *written,
			    const struct written_port *wanted)
{
	change_verdict(edits, false, protocol, written, wanted);
	change_verdict(edits, true, protocol, written, wanted);
	change_choices(&edits->backends, protocol, written->number, &written->choices, &wanted->choices);
	change_choices(&edits->local_backends, protocol, written->number, &written->local_choices,
		       &wanted->local_choices);
	written->is_ingress = wanted->is_ingress;
	if (written->is_encrypted && !wanted->is_encrypted)
		map_edit_delete(&edits->encrypted_ports, "%u . %u", protocol, written->number);
	if (!written->is_encrypted && wanted->is_encrypted)
		map_edit_add(&edits->encrypted_ports, "%u . %u", protocol, written->number);
	written->is_encrypted = wanted->is_encrypted;
}

static void write_under(struct edits *edits, uint32_t protocol, uint32_t number, struct written_port *written,
			const struct written_port *wanted)
{
	if (written->number != number)
		change_elements(edits, protocol, written, &(struct written_port){ 0 });
	written->number = number;
	if (number != 0)
		change_elements(edits, protocol, written, wanted);
}

static uint64_t choice_of(uint32_t address, uint32_t port)
{
	return (uint64_t)address << 16 | (port & 0xffff);
}

/* Whether no task is left that may be reached in the clear. Connections from before that must then end. */
static bool is_all_encrypted(const struct known_port *port)
{
	bool has_encrypted = false;
	ARRAY_EACH(backend, &port->backends) {
		if (backend->task != 0 && !backend->is_encrypted)
			return false;
		has_encrypted |= backend->is_encrypted;
	}
	return has_encrypted;
}

/* While the whole cluster is encrypted, so is the route to a router's first address, and open connections go on. */
static uint32_t relay_address(const struct net_state *state, const struct backend *backend)
{
	return backend->is_encrypted && !net_state_encrypts_all(state) ? TWIN_OF(backend->router) : backend->router;
}

/*
 * Only a task's own node names the task, and other nodes send to that node's router. So a node that has yet to hear of
 * a stop does no harm: its traffic goes to a task that is still there, or on to another node.
 */
static void choose(const struct net_state *state, const struct known_port *port, struct written_port *ret)
{
	AUTO_ARRAY id_array draining = { 0 };
	id_array doubtful[STANDING_LOST + 1] = { 0 };
	ret->is_ingress = port->ingress_backends > 0;
	ret->is_encrypted = is_all_encrypted(port);
	ARRAY_EACH(backend, &port->backends) {
		const struct member *member = TABLE_FIND_ID(state->members, backend->task);
		const struct task_attachment *attachment = member ? member_main_attachment(member) : NULL;
		if (attachment && backend->serving && !member->is_withdrawn) {
			ARRAY_PUSH(&ret->choices, choice_of(attachment->address, backend->forward.target));
			if (ret->is_ingress)
				ARRAY_PUSH(&ret->local_choices,
					   choice_of(attachment->address, backend->forward.target));
		} else if (attachment && member->is_draining) {
			ARRAY_PUSH(&draining, choice_of(attachment->address, backend->forward.target));
		} else if (backend->serving && backend->router != 0 && backend->router != state->router) {
			enum standing standing =
				standing_of(backend->node_is_down, net_state_is_silent(state, backend->router));
			id_array *list = standing == STANDING_GOOD ? &ret->choices : &doubtful[standing];
			ARRAY_PUSH(list, choice_of(relay_address(state, backend), known_port_inner_number(port)));
		}
	}
	for (enum standing standing = STANDING_DOWN; standing <= STANDING_LOST; standing++) {
		if (ret->choices.count == 0 && standing != STANDING_LOST)
			ARRAY_EACH(choice, &doubtful[standing])
				ARRAY_PUSH(&ret->choices, *choice);
		array_clear(&doubtful[standing]);
	}
	if (ret->is_ingress && ret->local_choices.count == 0)
		ARRAY_EACH(choice, &draining)
			ARRAY_PUSH(&ret->local_choices, *choice);
	ARRAY_SORT(&ret->choices, id_compare);
	ARRAY_SORT(&ret->local_choices, id_compare);
}

/* With no backend, conntrack records the router's own addresses as the ones that answer. */
static void add_own_if_empty(const struct rules *rules, const struct net_state *state, id_array *answerers)
{
	if (answerers->count == 0) {
		ARRAY_PUSH(answerers, rules->host_link.router_end);
		ARRAY_PUSH(answerers, state->router);
		if (net_state_encrypts(state))
			ARRAY_PUSH(answerers, TWIN_OF(state->router));
	}
}

static void update_port(const struct rules *rules, struct net_state *state, struct known_port *port,
			struct edits *edits, id_array *dropped)
{
	AUTO(written_port_clear) struct written_port wanted = { 0 };
	uint32_t protocol = port_key_protocol(port->key);
	choose(state, port, &wanted);
	write_under(edits, protocol, port->owns_number ? port_key_number(port->key) : 0, &port->written[0], &wanted);
	write_under(edits, protocol, port->relay, &port->written[1], &wanted);
	id_array answerers = { 0 };
	ARRAY_EACH(choice, &wanted.choices)
		ARRAY_PUSH(&answerers, *choice >> 16);
	add_own_if_empty(rules, state, &answerers);
	add_own_if_empty(rules, state, &port->answerers);
	id_array_make_set(&answerers);
	ARRAY_EACH(address, &port->answerers)
		if (!id_set_has(&answerers, *address))
			ARRAY_PUSH(dropped, *address);
	array_clear(&port->answerers);
	port->answerers = answerers;
	port->has_changed = false;
	if (port->backends.count == 0)
		port_index_delete(&state->ports, port);
}

void port_rules_update(const struct rules *rules, struct net_state *state, struct scripts *ret)
{
	struct port_index *index = &state->ports;
	port_index_settle(index);
	if (!rules->is_written) {
		write_fixed_part(&rules->host_link, state->router, &ret->router);
		TABLE_FREE(index->chains);
		TABLE_EACH(port, index->all) {
			written_port_clear(&port->written[0]);
			written_port_clear(&port->written[1]);
			port_index_mark_changed(index, port);
		}
	}
	if (index->changed.count == 0)
		return;
	struct edits edits = { .index = index,
			       .ports = { ROUTER_TABLE, "ports" },
			       .backends = { ROUTER_TABLE, "port_backends" },
			       .encrypted_ports = { ROUTER_TABLE, ENCRYPTED_PORTS },
			       .local_ports = { ROUTER_TABLE, "local_ports" },
			       .local_backends = { ROUTER_TABLE, "local_port_backends" } };
	ARRAY_EACH(key, &index->changed) {
		struct known_port *port = TABLE_FIND_ID(index->all, *key);
		if (port)
			update_port(rules, state, port, &edits, &ret->dropped);
	}
	array_clear(&index->changed);
	id_array_make_set(&ret->dropped);
	add_new_chains(index, &ret->router);
	map_edit_finish(&edits.backends, &ret->router);
	map_edit_finish(&edits.local_backends, &ret->router);
	map_edit_finish(&edits.encrypted_ports, &ret->router);
	map_edit_finish(&edits.ports, &ret->router);
	map_edit_finish(&edits.local_ports, &ret->router);
	delete_unused_chains(index, &ret->router);
}
