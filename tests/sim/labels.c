/* Every agent gives its node a label that a service asks for. While it is protected, only the operator's counts. */
#include "proto/base/text.h"
#include "tests/sim/sim.h"

#define VAULT "guarded_vault"

struct notes {
	id_array trusted_nodes;
};

static bool is_protected(const struct state *state)
{
	return text_listed(&state->cluster.protected_labels, CLAIMED_LABEL);
}

static bool is_trusted(const struct state *state, const struct node *node)
{
	return !is_protected(state) || labels_get(&node->labels, CLAIMED_LABEL);
}

static void toggle_protection(struct sim *sim, struct server *through)
{
	struct cluster_settings settings = { 0 };
	*(is_protected(replica_state(through->replica)) ? &settings.unprotected_labels : &settings.protected_labels) =
		(string_array){ (char *[]){ CLAIMED_LABEL }, 1 };
	/* ctl sends no new setting to an old manager. */
	if (through->version >= CLUSTER_1_1)
		operator_submit(through, OP_CLUSTER_UPDATE, &settings);
}

static void label_node(struct sim *sim, struct server *through)
{
	struct label label = { CLAIMED_LABEL, "yes" };
	struct node_update update = { sim->agents[sim_below(sim, AGENTS)].name };
	if (sim_below(sim, 2) == 0)
		update.add_labels = (label_array){ &label, 1 };
	else
		update.remove_labels = (string_array){ &label.key, 1 };
	operator_submit(through, OP_NODE_UPDATE, &update);
}

static void deploy(struct sim *sim, struct server *through)
{
	operator_deploy(through, "guarded",
			"services: {vault: {" PROCESS ", deploy: {replicas: %" PRIu64 ", " QUICKLY
			", placement: {constraints: [node.labels." CLAIMED_LABEL "==yes]}}}}",
			1 + sim_below(sim, 3));
}

static void check_binding(struct sim *sim, const struct task_info *task)
{
	const struct notes *notes = sim->notes[FEATURE_LABELS];
	if (text_equal(task_origin(task).name, VAULT) && !id_array_has(&notes->trusted_nodes, task->task.node))
		SIM_BREAK(sim, "a task was bound by a protected label that only the agent gives");
}

static void check(struct sim *sim, const struct state *state)
{
	struct notes *notes = sim->notes[FEATURE_LABELS];
	notes->trusted_nodes.count = 0;
	TABLE_EACH(info, state->nodes) {
		if (is_trusted(state, &info->node))
			ARRAY_PUSH(&notes->trusted_nodes, info->node.id);
		if (is_trusted(state, &info->node) != (node_label(&info->node, CLAIMED_LABEL) != NULL))
			SIM_BREAK(sim, "%s has the wrong labels at index %" PRIu64, info->node.name, state->index);
		sim->report.labels_ignored |= !is_trusted(state, &info->node);
	}
}

static bool has_converged(struct sim *sim, const struct state *state, struct error *why)
{
	const struct service_info *vault = state_service_named(state, VAULT);
	if (!vault)
		return true;
	SERVICE_TASKS_EACH(task, vault)
		if (task_holds(&task->task) && !is_trusted(state, &task->node->node))
			return error_set(why, false, VAULT " stays on a node that has lost its label");
	const struct notes *notes = sim->notes[FEATURE_LABELS];
	return notes->trusted_nodes.count == 0 || workload_service_runs(state, VAULT, why);
}

static void clear_notes(void *notes)
{
	array_clear(&((struct notes *)notes)->trusted_nodes);
}

static const struct workload_change changes[] = {
	{ 3000, toggle_protection },
	{ 3000, label_node },
	{ 3000, deploy },
	{ 0 },
};

const struct feature labels_feature = { .changes = changes,
					.notes_size = sizeof(struct notes),
					.clear_notes = clear_notes,
					.check_binding = check_binding,
					.check = check,
					.has_converged = has_converged };
