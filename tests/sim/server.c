/* A manager: the real replica and planner, in a model of manager/manager.c. */
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "tests/sim/sim.h"

#define WALL_ORIGIN_MS UINT64_C(1700000000000)

struct consensus_status server_status(const struct server *server)
{
	return consensus_status(replica_consensus(server->replica));
}

struct manager_record server_record(const struct server *server)
{
	return (struct manager_record){ .id = server->id,
					.name = xasprintf("m%" PRIu64, server->id),
					.address = xasprintf("%" PRIu64, server->id),
					.version = server->version };
}

static uint64_t host_now_ms(void *data)
{
	const struct server *server = data;
	return server->sim->now_ms;
}

uint64_t server_wall_ms(const struct server *server)
{
	return WALL_ORIGIN_MS + server->sim->now_ms + server->wall_offset_ms;
}

static uint64_t host_wall_ms(void *data)
{
	return server_wall_ms(data);
}

static bool host_can_send(void *data, uint64_t peer)
{
	const struct server *server = data;
	return server->sim->servers[peer - 1].replica != NULL;
}

static void host_send(void *data, uint64_t peer, struct bytes message)
{
	const struct server *server = data;
	network_send(server->sim, server->id - 1, peer - 1, PACKET_REPLICATE, 0, message);
}

static uint32_t host_peer_version(void *data, uint64_t peer)
{
	const struct server *server = data;
	if (server->sim->options.gate_fault == GATE_TRUSTS_PEERS)
		return CLUSTER_VERSION;
	return host_can_send(data, peer) ? server->sim->servers[peer - 1].version : 0;
}

static bool host_plan(void *data, struct plan *plan)
{
	struct server *server = data;
	planner_set_term(&server->planner, server_status(server).term);
	planner_plan(&server->planner, replica_state(server->replica), host_now_ms(server), host_wall_ms(server), plan);
	server->sim->report.nodes_down += plan->down_nodes.count;
	releases_note_plan(server);
	return true;
}

static void host_wake(void *data, uint64_t ms)
{
	struct server *server = data;
	server->step_due_ms = server->sim->now_ms + ms;
	server->sim->report.gatherings++;
}

static void host_fail(void *data, const char *reason)
{
	struct server *server = data;
	if (!server->has_failed && !strstr(reason, "simulated"))
		SIM_BREAK(server->sim, "m%" PRIu64 " gave up: %s", server->id, reason);
	server->sim->report.disk_errors += !server->has_failed;
	server->has_failed = server->disk.is_cut_off = true;
}

static void on_task_changed(void *data, const struct task_info *task)
{
	struct server *server = data;
	planner_task_changed(&server->planner, task);
	dispatch_task_changed(server, task);
	if (server->replica)
		teams_check_task(server->sim, replica_state(server->replica), task);
}

static void on_service_changed(void *data, const struct service_info *service)
{
	struct server *server = data;
	planner_service_changed(&server->planner, service);
}

static void on_node_changed(void *data, const struct node_info *node)
{
	struct server *server = data;
	planner_node_changed(&server->planner, node);
	dispatch_node_changed(server, node);
}

static void on_room_changed(void *data)
{
	struct server *server = data;
	planner_room_changed(&server->planner);
}

static void on_lease_changed(void *data, uint64_t network, uint64_t key)
{
	dispatch_lease_changed(data, network, key);
}

static void on_all_changed(void *data)
{
	struct server *server = data;
	planner_all_changed(&server->planner);
	dispatch_node_changed(server, NULL);
}

static void on_replaced(void *data)
{
	struct server *server = data;
	server->sim->report.installs++;
	on_all_changed(server);
}

static void start(struct server *server)
{
	struct sim *sim = server->sim;
	/* Small numbers, so that a small state is compacted often, and travels in many chunks and messages. */
	struct consensus_options options = { .id = server->id,
					     .address = "here",
					     .disk = &server->disk.disk,
					     .seed = id_next(&sim->random),
					     .compact_after = 1,
					     .guards_off = sim->options.guards_off };
	options.entries_kept = 1 + (unsigned)sim_below(sim, 8);
	options.chunk_size = sim_below(sim, 2) == 0 ? 64 + sim_below(sim, 200) : 4096;
	options.chunk_size *= sim->has_workload && options.chunk_size < 4096 ? 4 : 1; /* as its state is larger */
	struct replica_host host = { .data = server,
				     .now_ms = host_now_ms,
				     .wall_ms = host_wall_ms,
				     .can_send = host_can_send,
				     .send = host_send,
				     .peer_version = host_peer_version,
				     .plan = host_plan,
				     .wake = host_wake,
				     .observer = { .data = server,
						   .task_changed = on_task_changed,
						   .service_changed = on_service_changed,
						   .node_changed = on_node_changed,
						   .room_changed = on_room_changed,
						   .lease_changed = on_lease_changed,
						   .cluster_changed = on_all_changed,
						   .replaced = on_replaced },
				     .fail = host_fail,
				     .release_version = server->version,
				     .gate_off = sim->options.gate_fault == GATE_OFF };
	server->has_failed = server->disk.is_cut_off = server->disk.fails_next = false;
	server->leader_heard_ms = sim->now_ms;
	server->checked = (struct consensus_status){ 0 };
	server->checked_index = 0;
	sim_trace(sim, "m%" PRIu64 " starts", server->id);
	struct error err;
	if (replica_start(&options, &host, &server->replica, &err) < 0)
		SIM_BREAK(sim, "m%" PRIu64 " cannot start: %s", server->id, err.message);
	else
		invariants_check(server);
}

/* Of the writes that were not reported done, some first ones are durable. */
void server_crash(struct server *server)
{
	struct sim *sim = server->sim;
	if (!server->replica)
		return;
	sim_trace(sim, "m%" PRIu64 " stops", server->id);
	dispatch_close_all(server);
	server->has_failed = true;
	consensus_halt(replica_consensus(server->replica));
	while (server->disk.pending) {
		server->disk.is_cut_off |= sim_below(sim, 2) == 0;
		model_disk_finish(&server->disk);
	}
	if (server->disk.staging_job)
		model_disk_finish_staging(&server->disk);
	replica_free(TAKE(server->replica));
	planner_set_term(&server->planner, 0);
	array_clear(&server->nodes_heard);
	clients_server_lost(sim, server);
	server->frozen_until_ms = 0;
	server->restart_ms = sim->now_ms + sim_below(sim, sim_below(sim, 2) == 0 ? 100 : 4000);
}

void server_kill(struct server *killed)
{
	if (!killed->replica)
		return;
	killed->has_failed = false; /* its kernel still speaks */
	EACH_SERVER(server, killed->sim)
		if (server != killed)
			network_send(killed->sim, killed->id - 1, server->id - 1, PACKET_HANG_UP, 0,
				     (struct bytes){ 0 });
	server_crash(killed);
}

void server_submit(struct server *server, enum op op, const void *payload)
{
	replica_submit(server->replica, 0, op, payload, COMMAND_TIMEOUT_MS, NULL, NULL);
	server->has_work = true;
}

static bool may_go_on(struct server *server)
{
	return server->replica && !server->has_failed && sim_is_sound(server->sim);
}

static void after_event(struct server *server)
{
	server->has_work = true;
	if (!server->has_failed)
		invariants_check(server);
}

static void receive_packets(struct server *server)
{
	while (!server->replica || may_go_on(server)) {
		AUTO(packet_free) struct packet *packet = network_receive(server->sim, server->id - 1);
		struct error err;
		if (!packet)
			return;
		/* Release 1.0.0 makes nothing of a closed connection. */
		if (!server->replica ||
		    (packet->kind == PACKET_HANG_UP && server->version < server->sim->final_version))
			continue;
		if (packet->kind == PACKET_HANG_UP)
			consensus_peer_hung_up(replica_consensus(server->replica), packet->from + 1);
		else if (packet->kind != PACKET_REPLICATE)
			dispatch_receive(server, packet);
		else if (replica_receive(server->replica, packet->from + 1, packet->bytes, &err) < 0)
			SIM_BREAK(server->sim, "%s", err.message);
		after_event(server);
	}
}

static void run_disk(struct server *server)
{
	struct sim *sim = server->sim;
	struct model_disk *disk = &server->disk;
	/* One sync serves all the jobs that were waiting for it. */
	size_t batch = 0;
	const struct disk_job *job;
	if (sim->now_ms >= server->disk_due_ms)
		DL_COUNT(disk->pending, job, batch);
	if (batch > 0)
		server->disk_due_ms = sim->now_ms + sim_below(sim, server->disk_latency_ms + 1);
	for (; batch > 0 && disk->pending && may_go_on(server); batch--) {
		model_disk_finish(disk);
		after_event(server);
	}
	if (disk->staging_job && server->staging_due_ms == 0)
		server->staging_due_ms = sim->now_ms + sim_below(sim, disk->staging_job->source ? 600 : 10);
	if (disk->staging_job && sim->now_ms >= server->staging_due_ms && may_go_on(server)) {
		server->staging_due_ms = 0;
		model_disk_finish_staging(disk);
		after_event(server);
	}
}

static void step(struct server *server)
{
	struct consensus_status status = server_status(server);
	planner_set_term(&server->planner, status.leads ? status.term : 0);
	if (status.leads)
		server->leader_heard_ms = server->sim->now_ms;
	replica_step(server->replica);
	dispatch_step(server);
	after_event(server);
	server->has_work = false;
}

void server_run(struct server *server)
{
	struct sim *sim = server->sim;
	if (sim->now_ms < server->frozen_until_ms)
		return;
	if (!server->replica && sim->now_ms >= server->restart_ms)
		start(server);
	if (may_go_on(server))
		run_disk(server);
	receive_packets(server);
	if (may_go_on(server) && sim->now_ms >= server->tick_due_ms) {
		server->tick_due_ms = sim->now_ms + CONSENSUS_TICK_MS;
		replica_tick(server->replica);
		dispatch_tick(server);
		after_event(server);
	}
	if (server->step_due_ms != 0 && sim->now_ms >= server->step_due_ms) {
		server->step_due_ms = 0;
		server->has_work = true;
	}
	if (may_go_on(server) && server->has_work)
		step(server);
	if (server->has_failed)
		server_kill(server);
}
