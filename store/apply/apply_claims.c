/*
 * Decides between two agents that have one node's identity. The node records the instance of its agent, which a restart
 * keeps, and which a reboot and a copy both change. So another instance is a rival until one of two things is known:
 * the recorded agent has answered since, and the rival is a clone; or it has stayed silent, and the rival succeeds it.
 */
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/model/instance_id.h"
#include "store/apply/apply.h"

/* The contest is long enough for an agent to lose its manager and find another. A clone hears its verdict at once. */
enum { CONTEST_MS = 10000, REBOOT_CONTEST_MS = 1000, VERDICT_LASTS_MS = 60000, MOST_RIVALS = 16 };

static struct node_rival *find_rival(const struct node *node, uint64_t instance)
{
	ARRAY_EACH(rival, &node->rivals)
		if (rival->instance == instance)
			return rival;
	return NULL;
}

static void remove_rival(struct node *node, struct node_rival *rival)
{
	schema_clear(&node_rival_schema, rival);
	ARRAY_REMOVE(&node->rivals, rival);
}

/* Forgets clones that were judged long ago, or to make room for a new rival. One that still asks is judged again. */
static void forget_verdicts(const struct state *state, struct node *node, bool needs_room)
{
	for (size_t i = node->rivals.count; i-- > 0;) {
		struct node_rival *rival = &node->rivals.items[i];
		if (rival->is_clone && (state->age_ms > rival->since_ms + VERDICT_LASTS_MS ||
					(needs_room && node->rivals.count >= MOST_RIVALS)))
			remove_rival(node, rival);
	}
}

static void hand_over(struct state *state, struct node_info *info, uint64_t instance)
{
	info->node.instance = instance;
	while (info->node.rivals.count > 0)
		remove_rival(&info->node, info->node.rivals.items);
	tables_node_changed(state, info);
}

/*
 * A closed session does not show that the recorded agent is gone, since it may be restarting or looking for a manager.
 * A new boot at the node's own address does show it, so that wait is short. If two machines share the address, the
 * recorded agent still answers in time, as long as it is connected.
 */
static uint64_t contest_ms(const struct node *node, const struct node_claim *claim)
{
	bool has_rebooted = !instance_ids_share_boot(node->instance, claim->instance) &&
			    text_equal(claim->host, node->description.address);
	return has_rebooted ? REBOOT_CONTEST_MS : CONTEST_MS;
}

int apply_node_claim(struct applying *applying, void *payload, struct error *err)
{
	const struct node_claim *claim = payload;
	struct state *state = applying->state;
	struct node_info *info = state_node(state, claim->node);
	if (!info)
		return error_set(err, -EIDRM, NODE_REMOVED);
	struct node *node = &info->node;
	if (!node_has_other_instance(node, claim->instance))
		return 0;
	forget_verdicts(state, node, !find_rival(node, claim->instance));
	const struct node_rival *rival = find_rival(node, claim->instance);
	if (rival && rival->is_clone)
		return error_set(err, -EEXIST, "another agent, at %s, is running as the node %s",
				 node->description.address, node->name);
	if (node->state == NODE_DOWN || (rival && state->age_ms >= rival->since_ms + contest_ms(node, claim))) {
		hand_over(state, info, claim->instance);
		return 0;
	}
	if (!rival && node->rivals.count < MOST_RIVALS) {
		*ARRAY_ADD(&node->rivals) = (struct node_rival){ claim->instance, xstrdup(claim->host), state->age_ms };
		tables_node_changed(state, info);
	}
	return error_set(
		err, -EAGAIN,
		"this node's last agent ran before a reboot or elsewhere, and has %s to show that it still runs",
		duration_text(contest_ms(node, claim)).text);
}

int apply_node_defence(struct applying *applying, void *payload, struct error *err)
{
	const struct node_defence *defence = payload;
	struct node_info *info = state_node(applying->state, defence->node);
	if (!info || info->node.instance != defence->instance)
		return 0;
	ARRAY_EACH(rival, &info->node.rivals) {
		if (rival->is_clone || !id_array_has(&defence->rivals, rival->instance))
			continue;
		rival->is_clone = true;
		rival->since_ms = applying->state->age_ms;
		apply_event(applying, "node", info->node.name,
			    "a clone of its agent, at %s, was turned away; empty that one's data directory, and let it "
			    "join under a name of its own",
			    rival->host);
	}
	return 0;
}
