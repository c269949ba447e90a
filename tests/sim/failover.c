/* What a closed connection must lead to, and what it must not. */
#include "tests/sim/sim.h"

/* A follower's timer starts at the last heartbeat, so no timeout can have elected anyone by then. */
enum { SOONER_THAN_A_TIMEOUT_MS = ELECTION_TIMEOUT_MS - 2 * CONSENSUS_TICK_MS };
enum { PROMPT_MS = 300, QUICK_DISK_MS = 10 };

static bool is_follower(const struct server *server, const struct server *leader)
{
	return server != leader && consensus_member(&leader->checked, server->id);
}

/* Lets the storm's last commands get through. Returns false if one of them has changed the leader or the members. */
static bool stays_calm(struct sim *sim, const struct server *leader)
{
	struct consensus_status before = leader->checked;
	sim_pass_time(sim, PROMPT_MS);
	EACH_SERVER(server, sim)
		if (is_follower(server, leader) && server->checked.leader != leader->id)
			return false;
	return leader->checked.leads && leader->checked.term == before.term && leader->checked.members_settled &&
	       leader->checked.member_count == before.member_count &&
	       replica_state(leader->replica)->managers.count == before.member_count;
}

/* The follower hears nothing more from the leader for a while, but can ask everyone for pre-votes. */
void failover_check_false_signal(struct sim *sim, struct server *leader)
{
	size_t from = leader->id - 1, to = sim_below(sim, sim->servers_used);
	if (!stays_calm(sim, leader) || !is_follower(&sim->servers[to], leader))
		return;
	sim_trace(sim, "the leader's connection to m%zu is reset", to + 1);
	uint64_t term = leader->checked.term;
	network_reset(sim, from, to);
	sim_pass_time(sim, 2 * STEP_MS);
	sim->network.cut[to][from] = true;
	sim_pass_time(sim, sim_below(sim, PROMPT_MS));
	network_heal(sim);
	sim_pass_time(sim, PROMPT_MS);
	const struct consensus_status *follower = &sim->servers[to].checked;
	if (!leader->checked.leads || leader->checked.term != term || follower->term != term ||
	    follower->leader != leader->id)
		SIM_BREAK(sim, "a leader that only m%zu had lost was disturbed", to + 1);
}

/* The survivors learn of the death at different moments, and may have logs of different lengths. */
void failover_check_death(struct sim *sim, struct server *leader)
{
	EACH_SERVER(server, sim)
		server->disk_latency_ms = MIN(server->disk_latency_ms, QUICK_DISK_MS);
	if (!stays_calm(sim, leader) || leader->checked.member_count < 3)
		return;
	uint64_t term = leader->checked.term;
	bool leaves_two = leader->checked.member_count == 3;
	server_submit(leader, OP_BARRIER, NULL);
	sim_pass_time(sim, STEP_MS);
	EACH_SERVER(server, sim) {
		if (sim_below(sim, 3) == 0)
			network_lose(sim, leader->id - 1, server->id - 1);
		server->frozen_until_ms = sim->now_ms + sim_below(sim, 6) * STEP_MS;
	}
	sim_trace(sim, "the leader's process dies");
	server_kill(leader);
	leader->restart_ms = NEVER;
	/* More than two survivors may split the vote once, though they seldom do. */
	sim_pass_time(sim, leaves_two ? PROMPT_MS : SOONER_THAN_A_TIMEOUT_MS);
	const struct server *successor = sim_leader(sim);
	if (!successor)
		SIM_BREAK(sim, "the leader's connections closed, and no successor was elected at once");
	else if (leaves_two && successor->checked.term != term + 1)
		SIM_BREAK(sim, "two survivors split the vote");
	else
		sim->report.failovers++;
	leader->restart_ms = 0;
}
