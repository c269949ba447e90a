/* What goes wrong. Each run leaves some faults out and makes others common, as rare states need a lopsided mix. */
#include "proto/base/units.h"
#include "tests/sim/sim.h"

#define MOST_CLOCK_JUMP_MS (6 * RECEIPT_LIFE_MS)

static struct server *victim_of(struct sim *sim)
{
	struct server *leader = sim_below(sim, 2) == 0 ? sim_leader(sim) : NULL;
	return leader ? leader : &sim->servers[sim_below(sim, sim->servers_used)];
}

static struct model_agent *any_agent(struct sim *sim)
{
	return &sim->agents[sim_below(sim, AGENTS)];
}

static void cut_off(struct sim *sim, uint64_t side)
{
	uint64_t way = sim_below(sim, 5);
	network_heal(sim);
	sim->network.cuts_lose = sim_below(sim, 4) != 0;
	sim_trace(sim, "hosts %#" PRIx64 " cannot %s", side, way == 0 ? "hear" : way == 1 ? "speak" : "hear or speak");
	for (size_t in = 0; in < HOSTS; in++) {
		for (size_t out = 0; out < HOSTS; out++) {
			bool is_across = (side >> in & 1) && !(side >> out & 1);
			sim->network.cut[in][out] |= is_across && way != 1;
			sim->network.cut[out][in] |= is_across && way != 0;
		}
	}
}

static void isolate(struct sim *sim)
{
	cut_off(sim, UINT64_C(1) << (victim_of(sim)->id - 1));
}

static void split(struct sim *sim)
{
	cut_off(sim, sim_below(sim, 1 << HOSTS));
}

static void cut_one_link(struct sim *sim)
{
	size_t a = victim_of(sim)->id - 1, b = sim_below(sim, sim->servers_used);
	sim->network.cut[a][b] = sim->network.cut[b][a] = true;
}

static void drop_connection(struct sim *sim)
{
	size_t from = victim_of(sim)->id - 1;
	size_t to = sim_below(sim, sim->servers_used);
	if (sim->network.links[to][from])
		sim_trace(sim, "what m%zu sent to m%zu is lost", from + 1, to + 1);
	network_lose(sim, from, to);
}

/* Each of these followers takes its leader for dead. */
static void reset_connections(struct sim *sim)
{
	size_t from = victim_of(sim)->id - 1;
	uint64_t side = sim_below(sim, 2) == 0 ? UINT64_C(1) << sim_below(sim, sim->servers_used)
					       : sim_below(sim, 1 << SERVERS);
	for (size_t to = 0; to < sim->servers_used; to++)
		if (side >> to & 1)
			network_reset(sim, from, to);
}

static void slow_host(struct sim *sim)
{
	size_t host = sim_below(sim, HOSTS);
	sim->network.latency_ms[host] = sim_below(sim, 2) == 0 ? 10 : sim_below(sim, 300);
}

static void kill_or_crash(struct server *server)
{
	if (sim_below(server->sim, 2) == 0)
		server_kill(server);
	else
		server_crash(server);
}

static void crash(struct sim *sim)
{
	struct server *victim = victim_of(sim);
	sim->report.crashes += victim->replica != NULL;
	kill_or_crash(victim);
}

static void crash_in_a_write(struct sim *sim)
{
	struct server *victim = victim_of(sim);
	if (victim->disk.pending || victim->disk.staging_job) {
		sim->report.crashes++;
		kill_or_crash(victim);
	}
}

/* These three wait for moments that chance would seldom hit. */
static void crash_leader_behind_follower(struct sim *sim)
{
	struct server *leader = sim_leader(sim);
	const struct server *other = &sim->servers[sim_below(sim, sim->servers_used)];
	if (!leader || model_disk_last_index(&other->disk) <= model_disk_last_index(&leader->disk))
		return;
	leader->disk.is_cut_off = true;
	kill_or_crash(leader);
}

static void isolate_leader_in_a_change(struct sim *sim)
{
	const struct server *leader = sim_leader(sim);
	if (leader && !leader->checked.members_settled)
		cut_off(sim, UINT64_C(1) << (leader->id - 1));
}

static void isolate_new_voter(struct sim *sim)
{
	const struct server *leader = sim_leader(sim), *newest = &sim->servers[sim->servers_used - 1];
	const struct member *counted = leader ? consensus_member(&leader->checked, newest->id) : NULL;
	const struct member *believed = consensus_member(&newest->checked, newest->id);
	if (!counted || !believed || counted->role != MANAGER_VOTER || believed->role == MANAGER_VOTER)
		return;
	cut_off(sim, UINT64_C(1) << (newest->id - 1));
	if (sim_below(sim, 8) == 0)
		sim->storm_ends_ms = MIN(sim->storm_ends_ms, sim->now_ms + 500);
}

static void lose_power(struct sim *sim)
{
	EACH_SERVER(server, sim)
		server_crash(server);
}

/* To the process, its monotonic clock jumps. */
static void freeze(struct sim *sim)
{
	struct server *victim = victim_of(sim);
	victim->frozen_until_ms = sim->now_ms + sim_below(sim, 4000);
}

static void jump_clock(struct sim *sim)
{
	struct server *victim = victim_of(sim);
	victim->wall_offset_ms = sim_below(sim, sim_below(sim, 2) == 0 ? 5000 : MOST_CLOCK_JUMP_MS);
}

static void stall_disk(struct sim *sim)
{
	struct server *victim = victim_of(sim);
	victim->disk_due_ms = sim->now_ms + sim_below(sim, 2000);
}

static void fail_disk(struct sim *sim)
{
	struct model_disk *disk = &victim_of(sim)->disk;
	disk->fails_next = true;
	disk->keeps_failed = sim_below(sim, 2) == 0;
}

static void fill_or_free_disk(struct sim *sim)
{
	struct model_disk *disk = &victim_of(sim)->disk;
	disk->free_space = sim_below(sim, 3) == 0 ? MIB : UINT64_MAX;
}

static void transfer(struct sim *sim)
{
	struct server *through = sim_any_server(sim);
	if (through)
		replica_request_transfer(through->replica, sim_below(sim, sim->servers_used + 1));
}

/* The target raises its term unheard, and then falls behind. */
static void transfer_to_the_mute(struct sim *sim)
{
	struct server *leader = sim_leader(sim);
	size_t target = sim_below(sim, sim->servers_used);
	if (!leader || sim->now_ms < leader->frozen_until_ms || target + 1 == leader->id ||
	    !consensus_transfer(replica_consensus(leader->replica), target + 1))
		return;
	sim->network.cuts_lose = true;
	for (size_t to = 0; to < HOSTS; to++)
		sim->network.cut[to][target] = true;
	if (sim_below(sim, 4) == 0)
		sim->storm_ends_ms = MIN(sim->storm_ends_ms, sim->now_ms + 2000);
}

/* Raft's record of an address then differs from the state's, as after a move, and the leader must mend it. */
static void move_manager(struct sim *sim)
{
	struct server *leader = sim_leader(sim);
	struct member moved = { 1 + sim_below(sim, sim->servers_used), "elsewhere" };
	if (leader && sim->now_ms >= leader->frozen_until_ms &&
	    consensus_readdress(replica_consensus(leader->replica), &moved, 1))
		leader->has_work = true;
}

static void drop_session(struct sim *sim)
{
	model_agent_hang_up(any_agent(sim));
}

static void stop_agent(struct sim *sim)
{
	struct model_agent *agent = any_agent(sim);
	model_agent_hang_up(agent);
	agent->down_until_ms = sim->now_ms + sim_below(sim, 3 * sim->settings.node_timeout_ms);
}

static void fail_task(struct sim *sim)
{
	struct model_agent *agent = any_agent(sim);
	if (agent->tasks.count == 0)
		return;
	struct agent_task *task = &agent->tasks.items[sim_below(sim, agent->tasks.count)];
	if (task->state != TASK_RUNNING || task->is_forgotten || sim_below(sim, 2) == 0) {
		model_agent_end_task(task, TASK_FAILED);
		return;
	}
	/* It takes its time to die. */
	task->fault = sim_below(sim, 2) == 0 ? REASON_UNHEALTHY : REASON_STUCK;
	task->is_stopping = true;
	task->is_reported = false;
	task->act_ms = sim->now_ms + sim_below(sim, 4000);
}

static const struct fault {
	const char *name;
	uint64_t every_ms;
	void (*strike)(struct sim *sim);
} faults[] = {
#define FAULT(function, every_ms)                                                                                      \
	{                                                                                                              \
#function, every_ms, function                                                                          \
	}
	FAULT(isolate, 6000),
	FAULT(split, 6000),
	FAULT(cut_one_link, 6000),
	FAULT(drop_connection, 500),
	FAULT(reset_connections, 4000),
	FAULT(slow_host, 4000),
	FAULT(crash, 4000),
	FAULT(crash_in_a_write, 1500),
	FAULT(crash_leader_behind_follower, 100),
	FAULT(isolate_leader_in_a_change, 400),
	FAULT(isolate_new_voter, 40),
	FAULT(lose_power, 40000),
	FAULT(freeze, 10000),
	FAULT(jump_clock, 5000),
	FAULT(stall_disk, 3000),
	FAULT(fail_disk, 10000),
	FAULT(fill_or_free_disk, 6000),
	FAULT(transfer, 4000),
	FAULT(transfer_to_the_mute, 6000),
	FAULT(move_manager, 6000),
	FAULT(drop_session, 4000),
	FAULT(stop_agent, 12000),
	FAULT(fail_task, 1500),
#undef FAULT
};
static_assert(COUNT_OF(faults) <= FAULT_KINDS, "struct sim has a rate for each fault");

void faults_choose(struct sim *sim)
{
	static const uint64_t quarters[] = { 0, 0, 16, 4, 4, 2 };
	for (size_t i = 0; i < COUNT_OF(faults); i++)
		sim->fault_every_ms[i] = faults[i].every_ms * quarters[sim_below(sim, COUNT_OF(quarters))] / 4;
	for (size_t host = 0; host < HOSTS; host++)
		sim->network.latency_ms[host] = 1 + sim_below(sim, 15);
	for (size_t i = 0; i < SERVERS; i++)
		sim->servers[i].disk_latency_ms = sim_below(sim, 40);
	sim->managers_wanted = sim_below(sim, 2) == 0 ? 3 : 5;
}

/* Towards the size that is wanted; once it is reached, another may be: so from one to five, and back. */
static void change_membership(struct sim *sim, struct server *leader)
{
	const struct state *state = replica_state(leader->replica);
	size_t count = state->managers.count;
	if (count == sim->managers_wanted && server_status(leader).members_settled && sim_below(sim, 6) == 0)
		sim->managers_wanted = count == 5 && sim_below(sim, 2) == 0 ? 1 : 2 + sim_below(sim, 4);
	if (count < sim->managers_wanted && sim->servers_used < SERVERS) {
		SCOPED(manager_record, record);
		record = server_record(&sim->servers[sim->servers_used++]);
		server_submit(leader, OP_MANAGER_ADD, &record);
	} else if (count > sim->managers_wanted) {
		char *name = state->managers.items[sim_below(sim, count)].name;
		server_submit(leader, OP_MANAGER_REMOVE, &(struct name_request){ name });
	}
}

void faults_inject(struct sim *sim)
{
	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		if (sim->fault_every_ms[i] > 0 && sim_every(sim, sim->fault_every_ms[i])) {
			/* The frequent ones mostly find nothing to do, and speak for themselves. */
			if (faults[i].every_ms > 2000)
				sim_trace(sim, "fault: %s", faults[i].name);
			faults[i].strike(sim);
		}
	}
	if (sim_every(sim, 2000)) {
		sim_trace(sim, "the network heals");
		network_heal(sim);
	}
	struct server *leader = sim_every(sim, 500) ? sim_leader(sim) : NULL;
	if (leader)
		change_membership(sim, leader);
}

void faults_inject_on_nodes(struct sim *sim)
{
	if (sim_every(sim, 3000))
		stop_agent(sim);
	if (sim_every(sim, 1500))
		fail_task(sim);
}

void faults_stop(struct sim *sim)
{
	network_heal(sim);
	memset(sim->network.latency_ms, 0, sizeof(sim->network.latency_ms));
	EACH_SERVER(server, sim) {
		/* A clock that is set back delays restarts by as much, so all go forward to agree. */
		server->wall_offset_ms = MOST_CLOCK_JUMP_MS;
		server->frozen_until_ms = server->disk_due_ms = 0;
		server->disk.fails_next = false;
		server->disk.free_space = UINT64_MAX;
	}
	EACH_AGENT(agent, sim)
		agent->down_until_ms = 0;
}
