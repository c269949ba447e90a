#include "store/replica/gate.h"

#include "proto/base/text.h"

/* So that the message fits a struct error. */
enum { LONGEST_NAME_LIST = 300 };

struct names {
	struct buffer text;
	size_t count, left_out;
};

static void names_clear(struct names *names)
{
	buffer_clear(&names->text);
}

static void names_add(struct names *names, const char *name, const char *remark)
{
	names->count++;
	if (names->text.size > LONGEST_NAME_LIST) {
		names->left_out++;
		return;
	}
	buffer_separate(&names->text, ", ");
	buffer_printf(&names->text, "%s%s", name, remark);
}

static int refuse(int code, struct version_need need, const char *kind, struct names *names, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	version_need_write(need, &text);
	if (names->left_out > 0)
		buffer_printf(&names->text, " and %zu more", names->left_out);
	return error_set(err, code, "%s on every %s; upgrade or remove %s", buffer_text(&text), kind,
			 buffer_text(&names->text));
}

uint32_t gate_common_version(const struct gate *gate)
{
	uint32_t common = state_release_version(gate->state);
	ARRAY_EACH(manager, &gate->state->managers)
		common = MIN(common, gate->version_of(gate->data, manager->id));
	return common;
}

static int check_managers(const struct gate *gate, struct version_need need, struct error *err)
{
	if (need.version <= MAX(gate->state->cluster.version, CLUSTER_1_0))
		return 0;
	AUTO(names_clear) struct names older = { 0 };
	ARRAY_EACH(manager, &gate->state->managers) {
		uint32_t version = gate->version_of(gate->data, manager->id);
		if (version < need.version)
			names_add(&older, manager->name, version == 0 ? " (which cannot be reached)" : "");
	}
	if (older.count > 0)
		return refuse(-EPROTONOSUPPORT, need, "manager", &older, err);
	return error_set(err, -EAGAIN, "the cluster's version has yet to rise to %u; try again", need.version);
}

/* Nodes that are down count too, since they may come back as they were. */
static int check_agents(const struct state *state, struct version_need need, struct error *err)
{
	if (need.version <= CLUSTER_1_0)
		return 0;
	AUTO(names_clear) struct names older = { 0 };
	bool awaits_reports = false;
	TABLE_EACH(info, state->nodes) {
		const struct node *node = &info->node;
		if (node_version(node) >= need.version)
			continue;
		awaits_reports |= node->agent_version == 0 && node->state == NODE_READY;
		names_add(&older, node->name, node->state == NODE_DOWN ? " (which is down)" : "");
	}
	return older.count == 0 ? 0 : refuse(awaits_reports ? -EAGAIN : -EPROTONOSUPPORT, need, "node", &older, err);
}

int gate_check(const struct gate *gate, struct version_needs needs, struct error *err)
{
	return check_managers(gate, needs.reader, err) ?: check_agents(gate->state, needs.agents, err);
}
