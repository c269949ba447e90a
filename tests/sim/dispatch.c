/* The real feeds and liveness, in a model of manager/dispatcher/sessions.c and manager/peers/contact.c. */
#include "proto/base/id.h"
#include "proto/wire/rpc.h"
#include "tests/sim/sim.h"

enum { RELAY_EVERY_MS = 200 };

#define EACH_SESSION(session, server)                                                                                  \
	for (struct model_session *session = (server)->sessions; session < (server)->sessions + AGENTS; session++)

static size_t agent_host(const struct model_session *session)
{
	return SERVERS + (size_t)(session - session->server->sessions);
}

static void tell(const struct model_session *session, enum packet_kind kind)
{
	const struct server *server = session->server;
	network_send(server->sim, server->id - 1, agent_host(session), kind, session->connection, (struct bytes){ 0 });
}

static void end_session(struct model_session *session, enum packet_kind last_word)
{
	if (session->connection != 0)
		tell(session, last_word);
	feed_clear(&session->feed);
	*session = (struct model_session){ 0 };
}

void dispatch_close_all(struct server *server)
{
	EACH_SESSION(session, server)
		end_session(session, PACKET_CLOSE);
}

/* A command on its way through the log. Its session may end meanwhile. */
struct submitter {
	struct model_session *session;
	uint64_t connection;
	enum packet_kind cause;
};

static const struct node *node_of(const struct model_session *session)
{
	const struct node_info *node = state_node(replica_state(session->server->replica), session->feed.node);
	return node ? &node->node : NULL;
}

static bool is_unrecorded(const struct model_session *session)
{
	return node_of(session) &&
	       report_order_is_unrecorded(&session->order, replica_state(session->server->replica), node_of(session));
}

static void on_applied(void *data, const struct outcome *outcome)
{
	const struct submitter *submitter = data;
	struct model_session *session = submitter->session;
	if (session->connection != submitter->connection)
		return;
	if (session->is_claiming) {
		/* A claim that was granted lets the agent in when it calls again. */
		if (outcome->status == STATUS_UNAVAILABLE)
			ARRAY_PUSH(&session->server->nodes_heard, session->feed.node);
		end_session(session, outcome->status == STATUS_REMOVED ? PACKET_NODE_REMOVED : PACKET_CLOSE);
		return;
	}
	session->order.outstanding--;
	session->is_queued |= is_unrecorded(session);
	if (outcome->status != STATUS_OK)
		end_session(session, outcome->status == STATUS_REMOVED ? PACKET_NODE_REMOVED : PACKET_CLOSE);
	else if (submitter->cause == PACKET_JOIN)
		end_session(session, PACKET_JOINED);
	else if (submitter->cause == PACKET_SESSION)
		session->is_open = session->is_queued = true;
}

static void submit(struct model_session *session, enum packet_kind cause, enum op op, const void *payload)
{
	struct server *server = session->server;
	struct submitter *submitter =
		xmemdup(&(struct submitter){ session, session->connection, cause }, sizeof(*submitter));
	ARRAY_PUSH(&server->sim->garbage, submitter);
	replica_submit(server->replica, 0, op, payload, LEADER_SEARCH_MS, on_applied, submitter);
}

static void submit_report(struct model_session *session, enum packet_kind cause, struct node_report *report)
{
	report->node = session->feed.node;
	report_order_stamp(&session->order, node_of(session), report);
	submit(session, cause, OP_NODE_REPORT, report);
}

static void submit_empty_report(struct model_session *session)
{
	SCOPED(node_report, report);
	submit_report(session, PACKET_HEARTBEAT, &report);
}

static bool is_leaderless(const struct server *server)
{
	const struct sim *sim = server->sim;
	return replica_state(server->replica)->cluster.id == 0 ||
	       sim->now_ms > server->leader_heard_ms + settings_patience_ms(&sim->settings);
}

static void handle_report(struct model_session *session, const struct packet *packet)
{
	SCOPED(node_report, report);
	packet_unpack(packet, &node_report_schema, &report);
	if (packet->kind == PACKET_SESSION) {
		session->feed = (struct feed){ report.node, .needs_everything = true };
		if (node_of(session) && node_has_other_instance(node_of(session), report.instance)) {
			struct node_claim claim = { report.node, report.instance, report.description->address };
			submit(session, PACKET_SESSION, OP_NODE_CLAIM, &claim);
			session->is_claiming = true;
			return;
		}
		struct sim *sim = session->server->sim;
		session->order = (struct report_order){
			.session = id_next(&sim->random),
			.previous_session = node_of(session) ? node_of(session)->session : 0,
			.agent = release_of_hello(sim->agents[agent_host(session) - SERVERS].version, NULL),
			.instance = report.instance
		};
		ARRAY_PUSH(&session->server->nodes_heard, report.node);
	}
	submit_report(session, packet->kind, &report);
}

static void handle_heartbeat(struct model_session *session)
{
	ARRAY_PUSH(&session->server->nodes_heard, session->feed.node);
	const struct node_info *node = state_node(replica_state(session->server->replica), session->feed.node);
	if (session->is_open && node && node->node.state == NODE_DOWN)
		submit_empty_report(session);
	tell(session, PACKET_HEARTBEAT);
}

static void receive_from_agent(struct server *server, const struct packet *packet)
{
	struct model_session *session = &server->sessions[packet->from - SERVERS];
	if (packet->kind == PACKET_JOIN || packet->kind == PACKET_SESSION) {
		end_session(session, PACKET_CLOSE);
		*session = (struct model_session){ server, packet->connection };
	}
	if (session->connection != packet->connection)
		return;
	if (packet->kind == PACKET_CLOSE || is_leaderless(server)) {
		end_session(session, PACKET_CLOSE);
	} else if (session->is_claiming) {
		return;
	} else if (packet->kind == PACKET_CHALLENGE) {
		SCOPED(node_defence, defence);
		packet_unpack(packet, &node_defence_schema, &defence);
		server_submit(server, OP_NODE_DEFENCE, &defence);
	} else if (packet->kind == PACKET_HEARTBEAT) {
		handle_heartbeat(session);
	} else if (packet->kind == PACKET_JOIN) {
		SCOPED(node, node);
		packet_unpack(packet, &node_schema, &node);
		submit(session, PACKET_JOIN, OP_NODE_JOIN, &node);
	} else {
		handle_report(session, packet);
	}
}

static struct bytes bytes_of(const id_array *ids)
{
	return (struct bytes){ (uint8_t *)ids->items, ids->count * sizeof(*ids->items) };
}

static void count_as_alive(struct server *server, struct bytes ids)
{
	for (size_t i = 0; i < ids.size / sizeof(uint64_t); i++)
		liveness_heard(&server->planner.liveness, ((const uint64_t *)ids.data)[i], server->sim->now_ms);
}

void dispatch_receive(struct server *server, const struct packet *packet)
{
	if (packet->from >= SERVERS) {
		receive_from_agent(server, packet);
	} else if (packet->kind == PACKET_LEADER_ANSWERS) {
		server->leader_heard_ms = server->sim->now_ms;
	} else if (server_status(server).leads && !replica_has_expelled(server->replica, packet->from + 1)) {
		count_as_alive(server, packet->bytes);
		network_send(server->sim, server->id - 1, packet->from, PACKET_LEADER_ANSWERS, 0, (struct bytes){ 0 });
	}
}

void dispatch_tick(struct server *server)
{
	struct sim *sim = server->sim;
	struct consensus_status status = server_status(server);
	if (status.leads) {
		server->leader_heard_ms = sim->now_ms;
		count_as_alive(server, bytes_of(&server->nodes_heard));
		array_clear(&server->nodes_heard);
	} else if (status.leader != 0 && status.leader != server->id && sim->now_ms >= server->next_relay_ms) {
		server->next_relay_ms = sim->now_ms + RELAY_EVERY_MS;
		network_send(sim, server->id - 1, status.leader - 1, PACKET_NODES_HEARD, 0,
			     bytes_of(&server->nodes_heard));
		array_clear(&server->nodes_heard);
	}
	if (is_leaderless(server))
		dispatch_close_all(server);
}

/* As manager/dispatcher/claims.c does. */
static void challenge(const struct model_session *session, const struct node *node)
{
	SCOPED(node_defence, defence);
	defence = (struct node_defence){ node->id, node->instance };
	ARRAY_EACH(rival, &node->rivals)
		if (!rival->is_clone)
			ARRAY_PUSH(&defence.rivals, rival->instance);
	if (defence.rivals.count > 0)
		network_send_object(session->server->sim, session->server->id - 1, agent_host(session),
				    PACKET_CHALLENGE, session->connection, &node_defence_schema, &defence);
}

static void feed_session(struct model_session *session)
{
	struct server *server = session->server;
	const struct state *state = replica_state(server->replica);
	session->is_queued = false;
	if (!state_node(state, session->feed.node)) {
		end_session(session, PACKET_NODE_REMOVED);
		return;
	}
	if (node_has_other_instance(node_of(session), session->order.instance)) {
		end_session(session, PACKET_CLOSE);
		return;
	}
	challenge(session, node_of(session));
	if (is_unrecorded(session))
		submit_empty_report(session);
	for (bool more = true; more;) {
		SCOPED(assignments, message);
		more = feed_next(&session->feed, state, &message);
		network_send_object(server->sim, server->id - 1, agent_host(session), PACKET_ASSIGNMENTS,
				    session->connection, &assignments_schema, &message);
	}
}

void dispatch_step(struct server *server)
{
	EACH_SESSION(session, server)
		if (session->is_open && session->is_queued)
			feed_session(session);
}

void dispatch_lease_changed(struct server *server, uint64_t network, uint64_t key)
{
	EACH_SESSION(session, server)
		session->is_queued |= endpoint_feed_note(&session->feed.endpoints, network, key);
}

static void addresses_changed(struct server *server, const struct task *task)
{
	ARRAY_EACH(address, &task->addresses)
		dispatch_lease_changed(server, address->network, lease_key(task->id, address));
}

void dispatch_task_changed(struct server *server, const struct task_info *task)
{
	addresses_changed(server, &task->task);
	EACH_SESSION(session, server) {
		if (feed_is_news(task) && session->feed.node == task->task.node) {
			feed_task_changed(&session->feed, task->task.id);
			session->is_queued = true;
		}
	}
}

void dispatch_node_changed(struct server *server, const struct node_info *node)
{
	if (node)
		NODE_TASKS_EACH(task, node)
			if (task_holds(&task->task))
				addresses_changed(server, &task->task);
	EACH_SESSION(session, server) {
		session->feed.needs_everything |= !node;
		session->is_queued |= !node || node->node.id == session->feed.node;
	}
}
