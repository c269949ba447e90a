/* The course of a run: a storm of faults, the loss of a minority, calm, a steady load, and a failover. */
#include <stdarg.h>
#include <stdio.h>

#include "proto/base/id.h"
#include "proto/base/units.h"
#include "tests/sim/sim.h"

enum {
	STORM_MS = 20000,
	MOST_ELECTION_MS = 30000,
	LOAD_MS = 500,
	OUTAGES_MS = 20000,
	OUTAGE_SEED_EVERY = 3,
	MOST_CALM_MS = 180000, /* a task's restart can be a minute away */
	LOOK_EVERY_MS = 250,
};

bool sim_is_sound(const struct sim *sim)
{
	return !*sim->report.broken.message;
}

uint64_t sim_below(struct sim *sim, uint64_t limit)
{
	return id_next(&sim->random) % limit;
}

bool sim_every(struct sim *sim, uint64_t ms)
{
	return sim_below(sim, ms / STEP_MS) == 0;
}

void sim_trace(const struct sim *sim, const char *format, ...)
{
	if (!sim->options.traces)
		return;
	va_list arguments;
	va_start(arguments, format);
	fprintf(stderr, "%7" PRIu64 " ", sim->now_ms);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	va_end(arguments);
}

bool sim_is_next_state(const struct sim *sim, const struct state *state)
{
	return state->index == sim->newest_index + 1;
}

struct server *sim_leader(struct sim *sim)
{
	struct server *latest = NULL;
	EACH_SERVER(server, sim)
		if (server->replica && server->checked.leads &&
		    (!latest || server->checked.term > latest->checked.term))
			latest = server;
	return latest;
}

struct server *sim_any_server(struct sim *sim)
{
	for (int tries = 0; tries < SERVERS; tries++) {
		struct server *server = &sim->servers[sim_below(sim, sim->servers_used)];
		if (server->replica && sim->now_ms >= server->frozen_until_ms)
			return server;
	}
	return NULL;
}

static void step(struct sim *sim)
{
	clients_step(sim);
	EACH_SERVER(server, sim)
		if (sim_is_sound(sim))
			server_run(server);
	EACH_AGENT(agent, sim)
		if (sim->has_workload)
			model_agent_run(agent);
	sim->now_ms += STEP_MS;
}

void sim_pass_time(struct sim *sim, uint64_t ms)
{
	for (uint64_t until_ms = sim->now_ms + ms; sim->now_ms < until_ms && sim_is_sound(sim);)
		step(sim);
}

static void storm(struct sim *sim)
{
	faults_choose(sim);
	/* It ends at any moment, so that what follows may find a change of membership half made. */
	sim->storm_ends_ms = STORM_MS / 2 + sim_below(sim, STORM_MS);
	while (sim->now_ms < sim->storm_ends_ms && sim_is_sound(sim)) {
		faults_inject(sim);
		if (sim->has_workload)
			workload_submit(sim);
		clients_submit(sim);
		releases_upgrade(sim);
		step(sim);
	}
	faults_stop(sim);
}

/* A storm seldom leaves a leader the time to mark a node down. Here only agents come and go. */
static void lose_agents(struct sim *sim)
{
	sim_trace(sim, "agents begin to come and go");
	for (uint64_t until_ms = sim->now_ms + OUTAGES_MS; sim->now_ms < until_ms && sim_is_sound(sim);) {
		faults_inject_on_nodes(sim);
		workload_submit(sim);
		step(sim);
	}
	faults_stop(sim);
}

static bool has_log_as_new(const struct server *a, const struct server *b)
{
	uint64_t a_last = model_disk_last_index(&a->disk), b_last = model_disk_last_index(&b->disk);
	uint64_t a_term = model_disk_term_at(&a->disk, a_last), b_term = model_disk_term_at(&b->disk, b_last);
	return a_term != b_term ? a_term > b_term : a_last >= b_last;
}

/* By Raft's rules, enough of the voters that it knows of are running, and would vote for it. */
static bool could_be_elected(struct sim *sim, const struct server *server)
{
	const struct member *self = server->replica ? consensus_member(&server->checked, server->id) : NULL;
	unsigned voters = 0, votes = 0;
	for (size_t i = 0; self && self->role == MANAGER_VOTER && i < server->checked.member_count; i++) {
		const struct member *member = &server->checked.members[i];
		const struct server *voter = &sim->servers[member->id - 1];
		voters += member->role == MANAGER_VOTER;
		votes += member->role == MANAGER_VOTER && voter->replica && has_log_as_new(server, voter);
	}
	return votes > voters / 2;
}

static bool awaits_election(struct sim *sim)
{
	if (sim_leader(sim))
		return false;
	EACH_SERVER(server, sim)
		if (could_be_elected(sim, server))
			return true;
	return false;
}

/* The leader stays away, which a cluster that heals whole would never have to bear. */
static void lose_minority(struct sim *sim)
{
	sim_trace(sim, "the faults stop, and a minority is lost");
	struct server *leader = sim_leader(sim), *other = &sim->servers[sim_below(sim, sim->servers_used)];
	EACH_SERVER(server, sim) {
		bool is_lost = server == leader || (server == other && (!leader || leader->checked.member_count >= 5));
		if (is_lost)
			(sim_below(sim, 2) == 0 ? server_kill : server_crash)(server);
		server->restart_ms = is_lost ? NEVER : 0;
	}
	step(sim);
	for (uint64_t until_ms = sim->now_ms + MOST_ELECTION_MS; sim_is_sound(sim) && awaits_election(sim);) {
		if (sim->now_ms >= until_ms)
			SIM_BREAK(sim, "a majority that could talk elected no leader");
		sim_pass_time(sim, LOOK_EVERY_MS);
	}
	EACH_SERVER(server, sim)
		server->restart_ms = 0;
}

static bool managers_have_converged(struct sim *sim, const struct server *leader, struct error *why)
{
	if (!leader || !consensus_is_idle(replica_consensus(leader->replica)))
		return error_set(why, false, "there is no idle leader");
	struct consensus_status status = server_status(leader);
	const struct state *state = replica_state(leader->replica);
	ARRAY_EACH(manager, &state->managers) {
		const struct server *server = &sim->servers[manager->id - 1];
		const struct member *member = consensus_member(&status, manager->id);
		if (!member || member->role != MANAGER_VOTER || strcmp(member->address, manager->address) != 0)
			return error_set(why, false, "%s is not a voter at its address", manager->name);
		if (!server->replica || server->checked.applied_index != status.applied_index ||
		    server->checked.term != status.term)
			return error_set(why, false, "%s has not caught up", manager->name);
	}
	return status.member_count == state->managers.count || error_set(why, false, "a removed manager is a member");
}

/* Returns the leader. */
static struct server *converge(struct sim *sim)
{
	sim_trace(sim, "all are back");
	releases_finish(sim);
	struct error why = { "" };
	for (uint64_t until_ms = sim->now_ms + MOST_CALM_MS; sim_is_sound(sim);) {
		struct server *leader = sim_leader(sim);
		bool managers_agree = managers_have_converged(sim, leader, &why);
		if (managers_agree && releases_have_converged(sim, replica_state(leader->replica), &why) &&
		    (!sim->has_workload || workload_has_converged(sim, replica_state(leader->replica), &why)) &&
		    (sim->calls_open == 0 || error_set(&why, false, "a client has no answer")))
			return leader;
		if (sim->now_ms >= until_ms)
			SIM_BREAK(sim, "the cluster did not converge once the faults stopped: %s", why.message);
		/* With the tiny chunks of some runs, a follower could not catch up with an operator who never rests. */
		if (managers_agree)
			workload_calm(sim, leader);
		sim_pass_time(sim, LOOK_EVERY_MS);
	}
	return NULL;
}

/* Commits must go on while requests never stop coming, and every follower trails the leader's disk. */
static void bear_load(struct sim *sim, struct server *leader)
{
	sim_trace(sim, "a steady load begins");
	leader->disk_latency_ms = 0;
	uint64_t before = 0;
	for (uint64_t ms = 0; ms < LOAD_MS && sim_is_sound(sim); ms += STEP_MS) {
		if (ms == LOAD_MS / 2)
			before = leader->checked.commit_index;
		if (!leader->checked.leads || !leader->checked.members_settled)
			return; /* a command from the storm has only now got through */
		/* A slow snapshot rightly holds back writes, and here it could outlast the load. */
		for (size_t i = 0; i < COUNT_OF(sim->servers); i++)
			sim->servers[i].staging_due_ms = MIN(sim->servers[i].staging_due_ms, sim->now_ms);
		server_submit(leader, OP_BARRIER, NULL);
		step(sim);
	}
	if (leader->checked.commit_index == before)
		SIM_BREAK(sim, "commits starved under a steady load");
}

static void judge(struct sim *sim, const struct server *leader)
{
	const struct state *final = replica_state(leader->replica);
	ARRAY_EACH(manager, &final->managers)
		sim->report.digest = invariants_check_digest(sim, replica_state(sim->servers[manager->id - 1].replica));
	clients_judge(sim, final);
}

static struct sim *sim_new(uint64_t seed, struct simulation_options options)
{
	struct sim *sim = NEW(struct sim);
	*sim = (struct sim){
		.random = seed, .options = options, .servers_used = 1, .has_workload = seed % BARE_SEED_EVERY != 0
	};
	sim->settings = (struct cluster_settings){ LEAST_NODE_TIMEOUT_MS + sim_below(sim, 2000), 2 };
	for (size_t i = 0; i < SERVERS; i++) {
		sim->servers[i] =
			(struct server){ .sim = sim, .id = i + 1, .tick_due_ms = sim_below(sim, CONSENSUS_TICK_MS) };
		model_disk_init(&sim->servers[i].disk);
	}
	for (size_t i = 0; i < AGENTS; i++)
		model_agent_init(&sim->agents[i], sim, i);
	sim->has_resizes = seed % RESIZING_SEED_EVERY >= 2;
	features_choose(sim, seed);
	releases_choose(sim, seed);
	SCOPED(cluster_init, init);
	init = (struct cluster_init){
		{ .id = 1, .version = sim->servers[0].version, .epoch = 1, .settings = sim->settings },
		server_record(&sim->servers[0])
	};
	replica_bootstrap(&sim->servers[0].disk.disk, &init, 0, &sim->report.broken);
	return sim;
}

static void sim_free(struct sim *sim)
{
	sim->options.traces = false;
	EACH_SERVER(server, sim) {
		server_crash(server);
		model_disk_clear(&server->disk);
	}
	EACH_AGENT(agent, sim)
		model_agent_clear(agent);
	for (size_t from = 0; from < HOSTS; from++)
		for (size_t to = 0; to < HOSTS; to++)
			network_lose(sim, from, to);
	ARRAY_EACH(block, &sim->garbage)
		free(*block);
	array_clear(&sim->garbage);
	clients_clear(sim);
	features_clear(sim);
	invariants_clear(sim);
	free(sim);
}

struct simulation_report simulate(uint64_t seed, struct simulation_options options)
{
	struct sim *sim = sim_new(seed, options);
	storm(sim);
	lose_minority(sim);
	struct server *leader = converge(sim);
	if (leader && sim->has_workload && seed % OUTAGE_SEED_EVERY == 0) {
		lose_agents(sim);
		leader = converge(sim);
	}
	if (leader) {
		bear_load(sim, leader);
		leader = converge(sim);
	}
	if (leader) {
		(seed / BARE_SEED_EVERY % 2 == 0 ? failover_check_death : failover_check_false_signal)(sim, leader);
		leader = converge(sim);
	}
	if (leader)
		judge(sim, leader);
	struct simulation_report report = sim->report;
	sim_free(sim);
	return report;
}
