/* Shared by the parts of the simulation. */
#pragma once

#include <inttypes.h>

#include "manager/dispatcher/feed.h"
#include "manager/dispatcher/report_order.h"
#include "manager/orchestrator/orchestrator.h"
#include "manager/plan/planner.h"
#include "store/replica/replica.h"
#include "tests/sim/features.h"
#include "tests/sim/history.h"
#include "tests/sim/model_disk.h"
#include "tests/sim/simulation.h"

enum { SERVERS = 7, AGENTS = 3, HOSTS = SERVERS + AGENTS, REGISTERS = 2, FAULT_KINDS = 32, STEP_MS = 5 };
enum { COMMAND_TIMEOUT_MS = 8000 };

enum packet_kind {
	PACKET_REPLICATE,
	PACKET_HANG_UP, /* the end of the connection that brought those */
	PACKET_NODES_HEARD,
	PACKET_LEADER_ANSWERS,
	/* Within an agent's connection. */
	PACKET_JOIN,
	PACKET_JOINED,
	PACKET_SESSION,
	PACKET_REPORT,
	PACKET_HEARTBEAT,
	PACKET_ASSIGNMENTS,
	PACKET_CHALLENGE, /* the agent sends it back, to show that it runs */
	PACKET_CLOSE,
	PACKET_NODE_REMOVED,
};

struct packet {
	enum packet_kind kind;
	uint64_t connection;
	struct bytes bytes;
	size_t from;
	uint64_t due_ms;
	struct packet *prev, *next;
};

struct wires {
	struct packet *links[HOSTS][HOSTS]; /* by receiver, then sender */
	uint64_t first_due_ms[HOSTS];
	bool cut[HOSTS][HOSTS];
	bool cuts_lose; /* what managers send each other; or else it arrives once the cut heals */
	uint64_t latency_ms[HOSTS];
};

/* An agent's session, as its manager has it. */
struct model_session {
	struct server *server;
	uint64_t connection; /* 0 if there is none */
	struct feed feed;
	struct report_order order;
	bool is_open, is_queued;
	bool is_claiming; /* its agent is another instance than the node's */
};

struct server {
	struct sim *sim;
	uint64_t id;      /* its host number, plus 1 */
	uint32_t version; /* the newest cluster version that its release understands */
	struct model_disk disk;
	struct replica *replica; /* NULL while it is down */
	bool has_failed;         /* it has exited, though its code is yet to return to us */
	struct planner planner;
	struct model_session sessions[AGENTS];
	id_array nodes_heard;
	uint64_t leader_heard_ms, next_relay_ms;
	uint64_t tick_due_ms, step_due_ms, restart_ms, frozen_until_ms;
	uint64_t disk_latency_ms, disk_due_ms, staging_due_ms;
	uint64_t wall_offset_ms;
	bool has_work;
	/* invariants.c */
	struct consensus_status checked;
	uint64_t checked_index;
};

struct agent_task {
	uint64_t id;
	int state, fault;
	bool is_stopping, is_forgotten, is_reported;
	bool completes; /* by itself, as a job does */
	bool has_started, has_health_check, is_sick;
	uint64_t act_ms;
	string_array holdings;
	struct image_fetch fetch; /* of its successor's image */
	uint64_t fetched_ms;
	struct task_size size;
	struct shrink_answer shrink; /* its refusal is constant text */
};

struct model_agent {
	struct sim *sim;
	size_t host;
	char name[8];
	uint32_t version; /* as a server's */
	uint64_t node;
	uint64_t instance;
	bool has_joined;
	ARRAY(struct agent_task) tasks;
	id_array managers;
	uint64_t seen_index;
	uint64_t connection; /* 0 if there is none */
	size_t manager_host;
	uint64_t heard_ms, next_call_ms, down_until_ms;
};

/* Every node has GANG_ROOM of a resource that only the gangs ask for. */
#define GANG_RESOURCE "tpu"
enum { GANG_ROOM = 2 };
/* And ROOM_A_NODE of one that only the services of room.c ask for. */
#define ROOM_RESOURCE "bay"
enum { ROOM_A_NODE = 2 };
/* And SEATS_A_NODE of one that only the services of preemption.c ask for. */
#define SEAT_RESOURCE "seat"
enum { SEATS_A_NODE = 1 };
/* Every agent gives its node this label, with the value "yes". */
#define CLAIMED_LABEL "trusted"
/* A task with this command never passes its health check. */
#define SICK_COMMAND "sick"
/* Its networks are so small that a service may go without a virtual IP. */
#define CRAMPED_STACK "lan"

/* Parts of stack files. The last is for `deploy`, and leaves no update waiting for its operator. */
#define PROCESS "runtime: process, command: [serve]"
#define CONTAINER "image: app, command: [serve]"
#define QUICKLY "restart_policy: {delay: 100ms}, update_config: {monitor: 200ms, failure_action: continue}"

struct sim {
	uint64_t random, now_ms;
	struct simulation_options options;
	struct simulation_report report;
	struct cluster_settings settings;
	struct wires network;
	struct server servers[SERVERS];
	unsigned servers_used;
	struct model_agent agents[AGENTS];
	bool has_workload, is_mixed, has_resizes;
	unsigned features; /* a bit for each enum feature_id */
	void *notes[FEATURES];
	uint32_t final_version; /* of the cluster, once all is upgraded */
	uint64_t connections;
	ARRAY(void *) garbage; /* freed at the end, as a crashed replica makes no last call */
	/* faults.c */
	uint64_t fault_every_ms[FAULT_KINDS];
	size_t managers_wanted;
	uint64_t storm_ends_ms;
	/* clients.c */
	ARRAY(struct client_call *) calls;
	unsigned calls_open;
	history histories[REGISTERS];
	uint64_t moments; /* orders the events of one step */
	/* invariants.c */
	id_array leader_of_term, entry_at_index, digest_at_index, tasks_started;
	struct task_mark *task_marks;
	id_array owed_their_slots, needless_stand_ins, owed_successors; /* tasks, at `newest_index` */
	uint64_t newest_index;
};

#define EACH_SERVER(server, sim)                                                                                       \
	for (struct server *server = (sim)->servers; server < (sim)->servers + (sim)->servers_used; server++)
#define EACH_AGENT(agent, sim) for (struct model_agent *agent = (sim)->agents; agent < (sim)->agents + AGENTS; agent++)
#define SIM_PICK(sim, array) ((array)[sim_below(sim, COUNT_OF(array))])
#define SIM_BREAK(sim, ...) (sim_is_sound(sim) ? error_format(&(sim)->report.broken, __VA_ARGS__) : (void)0)

/* simulation.c */
bool sim_is_sound(const struct sim *sim);
uint64_t sim_below(struct sim *sim, uint64_t limit);
/* True about once in `ms`, if it is asked at every step. */
bool sim_every(struct sim *sim, uint64_t ms);
void sim_trace(const struct sim *sim, const char *format, ...) PRINTF_LIKE(2, 3);
void sim_pass_time(struct sim *sim, uint64_t ms);
/* Whether the state is one entry after the newest that was checked. */
bool sim_is_next_state(const struct sim *sim, const struct state *state);
struct server *sim_leader(struct sim *sim);
/* One that runs, or NULL. */
struct server *sim_any_server(struct sim *sim);

/* network.c */
void network_send(struct sim *sim, size_t from, size_t to, enum packet_kind kind, uint64_t connection,
		  struct bytes bytes);
void network_send_object(struct sim *sim, size_t from, size_t to, enum packet_kind kind, uint64_t connection,
			 const struct schema *schema, const void *object);
/* The next that has arrived, or NULL. */
struct packet *network_receive(struct sim *sim, size_t host);
void network_lose(struct sim *sim, size_t from, size_t to);
/* Breaks one manager's connection to another, which then learns of it. */
void network_reset(struct sim *sim, size_t from, size_t to);
void network_heal(struct sim *sim);
void packet_free(struct packet **packet);
void packet_unpack(const struct packet *packet, const struct schema *schema, void *ret);

/* failover.c: these need a calm cluster. */
void failover_check_false_signal(struct sim *sim, struct server *leader);
void failover_check_death(struct sim *sim, struct server *leader);

/* server.c */
struct consensus_status server_status(const struct server *server);
struct manager_record server_record(const struct server *server);
uint64_t server_wall_ms(const struct server *server);
void server_run(struct server *server);
/* Its machine stops, and nobody is told. */
void server_crash(struct server *server);
/* Only its process ends, so its connections close. */
void server_kill(struct server *server);
void server_submit(struct server *server, enum op op, const void *payload);

/* dispatch.c: the managers' side of agents' connections */
void dispatch_receive(struct server *server, const struct packet *packet);
void dispatch_tick(struct server *server);
void dispatch_step(struct server *server);
void dispatch_close_all(struct server *server);
void dispatch_task_changed(struct server *server, const struct task_info *task);
void dispatch_lease_changed(struct server *server, uint64_t network, uint64_t key);
/* With NULL, all of the state has. */
void dispatch_node_changed(struct server *server, const struct node_info *node);

/* model_agent.c */
void model_agent_init(struct model_agent *agent, struct sim *sim, size_t number);
void model_agent_run(struct model_agent *agent);
void model_agent_hang_up(struct model_agent *agent);
void model_agent_end_task(struct agent_task *task, enum task_state state);
void model_agent_clear(struct model_agent *agent);

/* workload.c */
void workload_describe_machine(struct node_description *ret);
/* One name for each thing that no two tasks of a node may share. */
void workload_holdings(const struct service_spec *spec, const struct holdings *held, string_array *ret);
void workload_submit_due(struct sim *sim, const struct workload_change *changes);
void workload_submit(struct sim *sim);
/* Takes a step towards nodes that all take tasks. */
void workload_calm(struct sim *sim, struct server *leader);
/* Says in `why` what is not as it was asked for. */
bool workload_has_converged(struct sim *sim, const struct state *state, struct error *why);
/* Whether the service, if it exists, has all its replicas at its current version. */
bool workload_service_runs(const struct state *state, const char *name, struct error *why);

/* operator.c */
void operator_read_file(const char *stack_name, const char *text, struct services_put *ret);
/* With a record for the audit trail, in runs that keep one. */
void operator_submit(struct server *through, enum op op, const void *payload);
/* Deploys the stack file that `format` gives. */
void operator_deploy(struct server *through, const char *stack, const char *format, ...) PRINTF_LIKE(3, 4);
/* `op` is any that takes a `struct removal`. */
void operator_remove(struct server *through, enum op op, const char *name);
void operator_scale(struct server *through, const char *service, uint64_t replicas);
void operator_restart(struct server *through, const char *service, uint64_t slot);

/* teams.c */
/* Returns a copy of a team's name for a deploy, or NULL. */
char *teams_any(struct sim *sim, const struct state *state);
/* Call it with each change to a task, since a quota may be lowered in the same entry as a binding. */
void teams_check_task(struct sim *sim, const struct state *state, const struct task_info *task);

/* documents.c */
/* Stands in for what a cluster key has sealed. */
struct sealed {
	uint64_t key, value;
};
/* It borrows. */
struct bytes sealed_bytes(const struct sealed *sealed);
struct sealed sealed_read(struct bytes bytes);

/* audit.c */
/* Submits a command with a record that has this action and object. */
void audit_submit(struct server *through, struct submitted submitted, const char *action, uint64_t object);
audit_record_refs audit_records_after(const struct state *state, uint64_t number);

/* clients.c */
void clients_submit(struct sim *sim);
/* Those that were waiting for this server try another. */
void clients_server_lost(struct sim *sim, const struct server *server);
void clients_step(struct sim *sim);
void clients_judge(struct sim *sim, const struct state *final);
void clients_clear(struct sim *sim);

/* faults.c */
void faults_choose(struct sim *sim);
void faults_inject(struct sim *sim);
void faults_inject_on_nodes(struct sim *sim);
void faults_stop(struct sim *sim);

/* releases.c */
void releases_choose(struct sim *sim, uint64_t seed);
void releases_upgrade(struct sim *sim);
/* Upgrades whatever is still old. */
void releases_finish(struct sim *sim);
/* Call it when the leader plans. */
void releases_note_plan(struct server *leader);
void releases_check(struct server *server, const struct state *state);
bool releases_have_converged(const struct sim *sim, const struct state *state, struct error *why);

/* invariants.c */
/* After every event, as some faults show only at the moment of a commit. */
void invariants_check(struct server *server);
uint64_t invariants_check_digest(struct sim *sim, const struct state *state);
void invariants_task_starts(struct sim *sim, const struct model_agent *agent, const struct agent_task *task);
void invariants_clear(struct sim *sim);
/* slot_invariants.c: call it for each state that is newer than all before. */
void slot_invariants_check(struct sim *sim, const struct state *state);
/* For a feature's check: the next entry must not stop this task for a successor that has yet to run. */
void slot_invariants_expect_successor(struct sim *sim, const struct task_info *info);
