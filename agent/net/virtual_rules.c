#include "agent/net/virtual_rules.h"

#include "agent/net/map_edit.h"
#include "agent/net/standing.h"

/* The tag is a DSCP value from the pool that RFC 2474 keeps for local use. */
#define TAG "0x37"
#define TAGGED "iifname \"" ANY_MESH_LINK "\" ip dscp " TAG
/* Connection marks. Any other is the number of a turn. */
#define REFUSED "0xffffffff"
#define PASSED_ON "0xfffffffe"
/* Two nodes may each think that the other's replica serves. The usual TTL of 64 lets a packet go round a few times. */
#define LEAST_TTL "58"

void virtual_rules_declare(uint32_t router, struct buffer *out)
{
	buffer_add_text(out, "set virtual_ips { type ipv4_addr; }\n"
			     "map turns { type ipv4_addr : verdict; }\n"
			     "map replicas { type ipv4_addr . mark : ipv4_addr; }\n"
			     "set hairpins { type ipv4_addr . ipv4_addr; }\n"
			     "set withdrawn { type ipv4_addr; }\n"
			     "map substitutes { type ipv4_addr : ipv4_addr; }\n");
	buffer_printf(out,
		      "chain balance { jump " SAME_NETWORK_CHAIN "; icmp type echo-request dnat to %s\n"
		      "ip daddr vmap @turns; dnat to ip daddr . ct mark map @replicas; ct mark set " REFUSED "; }\n",
		      ipv4_text(GATEWAY_ADDRESS).text);
	buffer_add_text(out, "chain pass_on {\n"
			     "ip ttl >= " LEAST_TTL " ct mark set " PASSED_ON " dnat to ip daddr map @substitutes\n"
			     "ct mark set " REFUSED "; }\n"
			     "chain virtual_arriving { type nat hook prerouting priority -101;\n"
			     "iifname \"" TASK_LINK_PREFIX "*\" ip daddr @virtual_ips goto balance\n" TAGGED
			     " ip daddr @withdrawn goto pass_on; }\n");
	buffer_printf(out,
		      "chain " VIRTUAL_PASSING_CHAIN " {\n"
		      "ct mark " REFUSED " meta l4proto tcp reject with tcp reset; ct mark " REFUSED " reject\n"
		      "ip daddr @virtual_ips reject with icmp type admin-prohibited\n"
		      "oifname \"" ANY_MESH_LINK "\" ct original ip daddr @virtual_ips ip dscp set " TAG "\n" TAGGED
		      " oifname \"" TASK_LINK_PREFIX "*\" ip dscp set 0 ip saddr %s accept; }\n",
		      subnet_text(ROUTER_SUBNET).text);
	/* In these two cases the reply would not come back through this router if the client kept its address. */
	buffer_printf(out,
		      "chain virtual_leaving { type nat hook postrouting priority 99;\n"
		      "ip saddr . ip daddr @hairpins snat to ct original ip daddr\n"
		      "ct mark " PASSED_ON " oifname \"" ENCRYPTED_LINK "\" snat to %s\n"
		      "ct mark " PASSED_ON " oifname \"" MESH_LINK "\" snat to %s; }\n",
		      ipv4_text(TWIN_OF(router)).text, ipv4_text(router).text);
}

static const struct member *member_of(const struct net_state *state, const struct replica *replica)
{
	return replica->router == state->router && !replica->is_gone ? TABLE_FIND_ID(state->members, replica->task)
								     : NULL;
}

static enum standing standing_of_replica(const struct net_state *state, const struct replica *replica)
{
	if (!(replica->serving || replica->lingers) || replica->router == 0)
		return STANDING_LOST;
	if (replica->router != state->router)
		return standing_of(replica->node_is_down, net_state_is_silent(state, replica->router));
	const struct member *member = member_of(state, replica);
	return member && !member->is_withdrawn ? STANDING_GOOD : STANDING_LOST;
}

static void add_replicas(const struct net_state *state, const struct virtual_ip *ip, bool serving, enum standing wanted,
			 id_array *rotation, id_array *local)
{
	ARRAY_EACH(replica, &ip->replicas) {
		if (replica->serving != serving || standing_of_replica(state, replica) != wanted)
			continue;
		ARRAY_PUSH(rotation, replica->address);
		if (replica->router == state->router)
			ARRAY_PUSH(local, replica->address);
	}
}

/* Both lists are sorted. */
static id_array find_rotation(const struct net_state *state, const struct virtual_ip *ip, id_array *local)
{
	id_array rotation = { 0 };
	for (enum standing wanted = STANDING_GOOD; wanted < STANDING_LOST && rotation.count == 0; wanted++)
		add_replicas(state, ip, true, wanted, &rotation, local);
	if (rotation.count == 0)
		add_replicas(state, ip, false, STANDING_GOOD, &rotation, local);
	id_array_make_set(&rotation);
	id_array_make_set(local);
	return rotation;
}

/* Leaves as many addresses as possible in the slots that they have, so that few elements change. */
static id_array fill_slots(const id_array *before, const id_array *rotation)
{
	id_array slots = { 0 };
	AUTO_ARRAY id_array kept = { 0 };
	for (size_t i = 0; i < rotation->count; i++) {
		bool stays = i < before->count && id_set_has(rotation, before->items[i]);
		ARRAY_PUSH(&slots, stays ? before->items[i] : 0);
		if (stays)
			ARRAY_PUSH(&kept, before->items[i]);
	}
	id_array_make_set(&kept);
	size_t vacant = 0;
	ARRAY_EACH(address, rotation) {
		while (vacant < slots.count && slots.items[vacant] != 0)
			vacant++;
		if (vacant < slots.count && !id_set_has(&kept, *address))
			slots.items[vacant] = *address;
	}
	return slots;
}

/* A node hears no more of a network once its last task there has ended, but others may still send to that task. */
static struct virtual_elements lingering_elements(const struct virtual_ip *ip)
{
	struct virtual_elements wanted = { 0 };
	ARRAY_EACH(replica, &ip->replicas)
		if (replica->is_gone)
			ARRAY_PUSH(&wanted.withdrawn, replica->address);
	id_array_make_set(&wanted.withdrawn);
	ARRAY_EACH(pair, &ip->written.substitutes)
		if (id_set_has(&wanted.withdrawn, *pair >> 32))
			ARRAY_PUSH(&wanted.substitutes, *pair);
	return wanted;
}

static struct virtual_elements wanted_elements(const struct net_state *state, const struct virtual_ip *ip)
{
	if (!ip->exists)
		return lingering_elements(ip);
	struct virtual_elements wanted = { .exists = true };
	AUTO_ARRAY id_array rotation = find_rotation(state, ip, &wanted.local);
	wanted.slots = fill_slots(&ip->written.slots, &rotation);
	const id_array *others = wanted.local.count > 0 ? &wanted.local : &rotation;
	ARRAY_EACH(replica, &ip->replicas) {
		const struct member *member = member_of(state, replica);
		/* A replica that is draining still serves, unless another on this node can. */
		bool has_left =
			!member || member->is_withdrawn ||
			(member->is_draining && wanted.local.count > 0 && !id_set_has(&wanted.local, replica->address));
		if (replica->router != state->router || !replica->has_served || !has_left)
			continue;
		ARRAY_PUSH(&wanted.withdrawn, replica->address);
		if (others->count > 0)
			ARRAY_PUSH(&wanted.substitutes,
				   (uint64_t)replica->address << 32 | others->items[replica->address % others->count]);
	}
	id_array_make_set(&wanted.withdrawn);
	id_array_make_set(&wanted.substitutes);
	return wanted;
}

enum set { VIRTUAL_IPS, TURNS, REPLICAS, HAIRPINS, WITHDRAWN, SUBSTITUTES, SETS };
static const char *const set_names[SETS] = {
	[VIRTUAL_IPS] = "virtual_ips", [TURNS] = "turns",         [REPLICAS] = "replicas",
	[HAIRPINS] = "hairpins",       [WITHDRAWN] = "withdrawn", [SUBSTITUTES] = "substitutes"
};

/* The parts of a script. All deletions come first, since an address may move from one virtual IP to another. */
struct edits {
	struct map_edit deleted[SETS], added[SETS];
	struct buffer chains;
};

/* Adds, or deletes, the elements that `these` has and `others` lacks. */
static void edit_difference(struct edits *edits, uint32_t address, const struct virtual_elements *these,
			    const struct virtual_elements *others, bool adds)
{
	struct map_edit *sets = adds ? edits->added : edits->deleted;
	typeof(map_edit_add) *edit = adds ? map_edit_add : map_edit_delete;
	struct short_text ip = ipv4_text(address);
	if (these->exists && !others->exists)
		edit(&sets[VIRTUAL_IPS], "%s", ip.text);
	if (these->slots.count > 1 && others->slots.count <= 1)
		edit(&sets[TURNS], "%s : jump turn_%x", ip.text, address);
	for (size_t i = 0; i < these->slots.count; i++)
		if (i >= others->slots.count || these->slots.items[i] != others->slots.items[i])
			edit(&sets[REPLICAS], "%s . %zu : %s", ip.text, i,
			     ipv4_text((uint32_t)these->slots.items[i]).text);
	ARRAY_EACH(local, &these->local)
		if (!id_set_has(&others->local, *local))
			edit(&sets[HAIRPINS], "%s . %s", ipv4_text((uint32_t)*local).text,
			     ipv4_text((uint32_t)*local).text);
	ARRAY_EACH(withdrawn, &these->withdrawn)
		if (!id_set_has(&others->withdrawn, *withdrawn))
			edit(&sets[WITHDRAWN], "%s", ipv4_text((uint32_t)*withdrawn).text);
	ARRAY_EACH(pair, &these->substitutes)
		if (!id_set_has(&others->substitutes, *pair))
			edit(&sets[SUBSTITUTES], "%s : %s", ipv4_text((uint32_t)(*pair >> 32)).text,
			     ipv4_text((uint32_t)*pair).text);
}

static void edit_chain(struct buffer *out, uint32_t address, size_t turns_before, size_t turns)
{
	if (turns == turns_before)
		return;
	if (turns_before > 1)
		buffer_printf(out, "%s chain " ROUTER_TABLE " turn_%x\n", turns > 1 ? "flush" : "delete", address);
	if (turns > 1)
		buffer_printf(out, "table " ROUTER_TABLE " { chain turn_%x { ct mark set numgen inc mod %zu; }; }\n",
			      address, turns);
}

/* Such a replica's own node sees to the connections that it has left unanswered. */
static bool is_on_answering_node(const struct net_state *state, const struct virtual_ip *ip, uint64_t address)
{
	ARRAY_EACH(replica, &ip->replicas)
		if (replica->address == address)
			return replica->router != 0 && replica->router != state->router && !replica->node_is_down &&
			       !net_state_is_silent(state, replica->router);
	return false;
}

static void find_dropped(const struct net_state *state, const struct virtual_ip *ip,
			 const struct virtual_elements *wanted, struct scripts *ret)
{
	AUTO_ARRAY id_array rotation = { 0 };
	ARRAY_EACH(address, &wanted->slots)
		ARRAY_PUSH(&rotation, *address);
	id_array_make_set(&rotation);
	ARRAY_EACH(address, &ip->written.slots)
		if (!id_set_has(&rotation, *address))
			ARRAY_PUSH(is_on_answering_node(state, ip, *address) ? &ret->dropped_for_udp : &ret->dropped,
				   *address);
	ARRAY_EACH(address, &wanted->withdrawn)
		if (!id_set_has(&ip->written.withdrawn, *address))
			ARRAY_PUSH(&ret->dropped, *address);
	/* A flow that began before the virtual IP was known here has left for the outside. */
	if (wanted->exists && !ip->written.exists)
		ARRAY_PUSH(&ret->dropped, ip->address);
}

static void update_ip(struct net_state *state, struct virtual_ip *ip, bool is_whole, struct edits *edits,
		      struct scripts *ret)
{
	struct virtual_elements wanted = wanted_elements(state, ip);
	find_dropped(state, ip, &wanted, ret);
	if (is_whole)
		virtual_elements_clear(&ip->written);
	edit_difference(edits, (uint32_t)ip->address, &ip->written, &wanted, false);
	edit_difference(edits, (uint32_t)ip->address, &wanted, &ip->written, true);
	edit_chain(&edits->chains, (uint32_t)ip->address, ip->written.slots.count, wanted.slots.count);
	virtual_elements_clear(&ip->written);
	ip->written = wanted;
	ip->has_changed = false;
	virtual_ips_drop_if_unused(&state->virtual_ips, ip);
}

void virtual_rules_update(struct net_state *state, bool is_whole, struct scripts *ret)
{
	struct virtual_ips *ips = &state->virtual_ips;
	if (is_whole)
		TABLE_EACH(ip, ips->all)
			virtual_ips_mark_changed(ips, (uint32_t)ip->address);
	struct edits edits = { 0 };
	for (size_t set = 0; set < SETS; set++)
		edits.deleted[set] = edits.added[set] = (struct map_edit){ ROUTER_TABLE, set_names[set] };
	ARRAY_EACH(address, &ips->changed) {
		struct virtual_ip *ip = TABLE_FIND_ID(ips->all, *address);
		if (ip)
			update_ip(state, ip, is_whole, &edits, ret);
	}
	array_clear(&ips->changed);
	for (size_t set = 0; set < SETS; set++)
		map_edit_finish(&edits.deleted[set], &ret->router);
	buffer_add_text(&ret->router, buffer_text(&edits.chains));
	buffer_clear(&edits.chains);
	for (size_t set = 0; set < SETS; set++)
		map_edit_finish(&edits.added[set], &ret->router);
}
