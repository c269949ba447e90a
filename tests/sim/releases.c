/*
 * A rolling upgrade in the middle of the faults. A mixed run begins at cluster version 1, with managers and agents of
 * the old release. An old manager is the real code, told to understand version 1 only, so it stops on anything newer.
 */
#include "tests/sim/sim.h"

enum { UPGRADE_EVERY_MS = 1500, NEW_SETTING_EVERY_MS = 1500, REMOVAL_EVERY_MS = 20, STALL_MS = 1000 };

/* Bare runs stay at the first version, so that a new field changes no byte of them, and each still catches its guard.
 */
void releases_choose(struct sim *sim, uint64_t seed)
{
	sim->is_mixed = seed % MIXED_SEED_EVERY == 1;
	sim->final_version = sim->has_workload ? CLUSTER_VERSION : CLUSTER_1_0;
	/* Managers that join later may be of either release, but the founder is old. */
	for (size_t i = 0; i < SERVERS; i++)
		sim->servers[i].version =
			sim->is_mixed && (i == 0 || sim_below(sim, 2) == 0) ? CLUSTER_1_0 : sim->final_version;
	EACH_AGENT(agent, sim)
		agent->version = sim->is_mixed ? CLUSTER_1_0 : sim->final_version;
}

static void upgrade_server(struct server *server)
{
	if (server->version == server->sim->final_version)
		return;
	sim_trace(server->sim, "m%" PRIu64 " is upgraded", server->id);
	server_crash(server);
	server->version = CLUSTER_VERSION;
}

static void upgrade_agent(struct model_agent *agent)
{
	if (agent->version == agent->sim->final_version)
		return;
	sim_trace(agent->sim, "%s is upgraded", agent->name);
	model_agent_hang_up(agent);
	agent->version = CLUSTER_VERSION;
}

static void on_new_setting(void *data, const struct outcome *outcome)
{
	struct sim *sim = data;
	sim->report.gate_refusals += outcome->status == STATUS_UNSUPPORTED;
	sim->report.gate_passes += outcome->status == STATUS_OK;
}

static void ask_for_new_setting(struct sim *sim)
{
	struct server *through = sim_any_server(sim);
	struct cluster_settings settings = { .defaults = sim_below(sim, 2) == 0 ? DEFAULTS_1_0 : DEFAULTS_1_1 };
	/* ctl sends no new setting to an old manager. */
	if (!through || through->version < CLUSTER_1_1)
		return;
	replica_submit(through->replica, 0, OP_CLUSTER_UPDATE, &settings, COMMAND_TIMEOUT_MS, on_new_setting, sim);
	through->has_work = true;
}

/* Counts those of the state, and finds one of them. */
static size_t count_old_managers(const struct sim *sim, const struct state *state, const struct manager_record **ret)
{
	size_t count = 0;
	ARRAY_EACH(manager, &state->managers) {
		if (sim->servers[manager->id - 1].version < sim->final_version) {
			*ret = manager;
			count++;
		}
	}
	return count;
}

/* The operator removes it instead of upgrading it, while a slow newcomer keeps Raft from letting it go. */
static void remove_last_old_manager(struct sim *sim)
{
	struct server *leader = sim_leader(sim);
	if (!leader || leader->version < sim->final_version || sim->now_ms < leader->frozen_until_ms)
		return;
	const struct state *state = replica_state(leader->replica);
	const struct manager_record *old = NULL;
	struct server *newest = &sim->servers[sim->servers_used - 1];
	const struct member *member = consensus_member(&leader->checked, newest->id);
	if (count_old_managers(sim, state, &old) != 1 || old->id == newest->id || !member ||
	    member->role == MANAGER_VOTER)
		return;
	newest->disk_due_ms = sim->now_ms + STALL_MS;
	server_submit(leader, OP_MANAGER_REMOVE, &(struct name_request){ old->name });
}

/* Counts the runs in which the version is kept down only by an old manager that Raft has yet to let go. */
void releases_note_plan(struct server *leader)
{
	struct sim *sim = leader->sim;
	const struct state *state = replica_state(leader->replica);
	const struct manager_record *old;
	if (state->cluster.version == leader->version || count_old_managers(sim, state, &old) > 0)
		return;
	ARRAY_EACH(manager, &state->managers)
		if (!sim->servers[manager->id - 1].replica)
			return;
	struct consensus_status status = server_status(leader);
	for (size_t i = 0; i < status.member_count; i++)
		sim->report.versions_held |= sim->servers[status.members[i].id - 1].version < sim->final_version;
}

void releases_upgrade(struct sim *sim)
{
	if (!sim->is_mixed)
		return;
	if (sim_every(sim, UPGRADE_EVERY_MS))
		upgrade_server(&sim->servers[sim_below(sim, sim->servers_used)]);
	if (sim_every(sim, UPGRADE_EVERY_MS))
		upgrade_agent(&sim->agents[sim_below(sim, AGENTS)]);
	if (sim_every(sim, NEW_SETTING_EVERY_MS))
		ask_for_new_setting(sim);
	if (sim_every(sim, REMOVAL_EVERY_MS))
		remove_last_old_manager(sim);
}

void releases_finish(struct sim *sim)
{
	EACH_SERVER(server, sim)
		upgrade_server(server);
	EACH_AGENT(agent, sim)
		upgrade_agent(agent);
}

void releases_check(struct server *server, const struct state *state)
{
	struct sim *sim = server->sim;
	struct consensus_status status = server_status(server);
	for (size_t i = 0; i < status.member_count; i++)
		if (sim->servers[status.members[i].id - 1].version < state->cluster.version)
			SIM_BREAK(sim, "the version rose while Raft still had the older m%" PRIu64,
				  status.members[i].id);
	ARRAY_EACH(manager, &state->managers) {
		uint32_t version = sim->servers[manager->id - 1].version;
		if (version < state->cluster.version)
			SIM_BREAK(sim, "%s is older than the cluster's version at index %" PRIu64, manager->name,
				  state->index);
		sim->report.mixed_states += version != sim->servers[state->managers.items[0].id - 1].version;
	}
}

bool releases_have_converged(const struct sim *sim, const struct state *state, struct error *why)
{
	if (state->cluster.version != sim->final_version)
		return error_set(why, false, "the cluster's version has not risen");
	TABLE_EACH(node, state->nodes)
		if (node_version(&node->node) != sim->final_version)
			return error_set(why, false, "the log does not know that %s was upgraded", node->node.name);
	return true;
}
