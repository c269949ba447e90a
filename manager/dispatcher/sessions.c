#include "manager/dispatcher/sessions.h"

#include "manager/ca/secrets.h"
#include "manager/dispatcher/claims.h"
#include "manager/dispatcher/feed.h"
#include "manager/dispatcher/report_order.h"
#include "manager/peers/contact.h"
#include "manager/rotation/node_keys.h"
#include "proto/base/id.h"
#include "store/state/rotation.h"

#define NO_LEADER "it has no leader"
#define NO_KEY "it has yet to get the new cluster key"

enum { USAGE_LASTS_HEARTBEATS = 3 };

struct session {
	UT_hash_handle hh;
	struct feed feed;
	struct report_order order;
	struct rpc *rpc;
	struct call *call;
	bool open; /* its first report is applied, so our state is as new as anything that the agent has seen */
	bool queued;
	bool lost_description; /* part of it was left out of the log, since the cluster's version was too old */
	bool asked_all_clear;  /* as in the last assignments that were sent */
	uint64_t told_authority;
	struct resources usage;
	uint64_t usage_until_ms;
};

/* A report on its way through the log. Its session may end meanwhile. */
struct pending_report {
	struct manager *manager;
	uint64_t node;
	uint64_t session;
	bool opens;
};

static void queue_feed(struct manager *manager, struct session *session)
{
	if (session && session->open && !session->queued) {
		session->queued = true;
		ARRAY_PUSH(&manager->sessions_to_feed, session->feed.node);
	}
}

static void end_session(struct manager *manager, struct session *session, int code, const char *reason)
{
	if (reason)
		rpc_refuse(session->rpc, code, reason);
	call_reply(session->call, NULL);
	TABLE_DELETE(manager->sessions, session);
	feed_clear(&session->feed);
	free(session);
}

static bool is_unrecorded(const struct manager *manager, const struct session *session)
{
	const struct node_info *node = state_node(manager->state, session->feed.node);
	return node && report_order_is_unrecorded(&session->order, manager->state, &node->node);
}

static void on_report_applied(void *data, const struct outcome *outcome)
{
	AUTO_FREE struct pending_report *pending = data;
	struct manager *manager = pending->manager;
	struct session *session = TABLE_FIND_ID(manager->sessions, pending->node);
	if (!session || session->order.session != pending->session)
		return;
	session->order.outstanding--;
	/* A new session begins with every status, so closing this one loses none. */
	if (outcome->status != STATUS_OK) {
		end_session(manager, session, status_to_code(outcome->status), outcome->message);
		return;
	}
	session->open |= pending->opens;
	if (pending->opens || is_unrecorded(manager, session))
		queue_feed(manager, session);
}

/* Whether the description has advisory fields, which the log cannot hold until the cluster's version has risen. */
static bool loses_fields(const struct node_description *description, const struct state *state)
{
	if (cluster_is_at(state, CLUSTER_1_1))
		return false;
	AUTO_BUFFER struct buffer whole = { 0 };
	AUTO_BUFFER struct buffer kept = { 0 };
	schema_pack(&node_description_schema, description, &whole);
	schema_pack_for(&node_description_schema, description, CLUSTER_1_0, &kept);
	return whole.size != kept.size;
}

static void submit_report(struct manager *manager, struct session *session, struct node_report *report, bool opens)
{
	const struct node_info *node = state_node(manager->state, session->feed.node);
	report->node = session->feed.node;
	if (report->description)
		session->lost_description = loses_fields(report->description, manager->state);
	report_order_stamp(&session->order, node ? &node->node : NULL, report);
	struct pending_report pending = {
		.manager = manager, .node = session->feed.node, .session = session->order.session, .opens = opens
	};
	replica_submit(manager->replica, 0, OP_NODE_REPORT, report, LEADER_SEARCH_MS, on_report_applied,
		       xmemdup(&pending, sizeof(pending)));
}

/* Submits a report with no news, which marks the node ready again and puts the session in the log. */
static void submit_empty_report(struct manager *manager, struct session *session)
{
	SCOPED(node_report, report);
	submit_report(manager, session, &report, false);
}

static bool is_leaderless(const struct manager *manager)
{
	const struct cluster *cluster = &manager->state->cluster;
	return cluster->id == 0 || contact_leaderless_ms(manager) > settings_patience_ms(&cluster->settings);
}

static void note_alive(struct manager *manager, const struct session *session)
{
	contact_heard_node(manager, session->feed.node);
	stream_set_deadline(rpc_stream(session->rpc), manager->state->cluster.settings.node_timeout_ms);
}

static struct session *session_of(const struct manager *manager, const struct rpc *rpc)
{
	struct session *session = TABLE_FIND_ID(manager->sessions, rpc_peer(rpc)->id);
	return session && session->rpc == rpc ? session : NULL;
}

struct unknown_node {
	struct manager *manager;
	struct call *call;
};

/* Runs after a read barrier, since only fresh state can tell a removed node from one that has just joined. */
static void turn_away_unknown(void *data, const struct outcome *outcome)
{
	AUTO_FREE struct unknown_node *unknown = data;
	struct call *call = unknown->call;
	if (outcome->status != STATUS_OK)
		call_fail(call, status_to_code(outcome->status), "%s", outcome->message);
	else if (state_node(unknown->manager->state, call->caller.id))
		call_fail(call, -EAGAIN, "it had not heard of this node yet");
	else
		call_fail(call, -EIDRM, NODE_REMOVED);
}

void handle_session(struct manager *manager, struct call *call)
{
	struct node_report *report = call->request;
	struct error err;
	if (!report->description || session_of(manager, rpc_of_call(call))) {
		call_fail(call, -EINVAL, "a connection has one session, which begins with the node's description");
		return;
	}
	if (node_description_check(report->description, &err) < 0) {
		call_fail(call, -EINVAL, "%s", err.message);
		return;
	}
	if (is_leaderless(manager)) {
		call_fail(call, -EAGAIN, NO_LEADER);
		return;
	}
	const struct node_info *node = state_node(manager->state, call->caller.id);
	if (!node) {
		struct unknown_node unknown = { manager, call };
		replica_catch_up(manager->replica, call->timeout_ms, turn_away_unknown,
				 xmemdup(&unknown, sizeof(unknown)));
		return;
	}
	if (node_has_other_instance(&node->node, report->instance)) {
		claims_submit(manager, call, report->instance, handle_session);
		return;
	}
	struct session *session = TABLE_FIND_ID(manager->sessions, call->caller.id);
	if (session)
		end_session(manager, session, -EAGAIN, "another agent connected with this node's identity");
	session = NEW(struct session);
	*session =
		(struct session){ .feed = { call->caller.id, .needs_everything = true },
				  .order = { id_random(), node->node.session, call->caller_release, report->instance },
				  .rpc = rpc_of_call(call),
				  .call = call };
	session->feed.endpoints.is_for_1_0 = call->caller_release.version < CLUSTER_1_1;
	TABLE_ADD_ID(manager->sessions, feed.node, session);
	note_alive(manager, session);
	submit_report(manager, session, report, true);
}

void handle_heartbeat(struct manager *manager, struct call *call)
{
	const struct heartbeat *heartbeat = call->request;
	struct session *session = session_of(manager, rpc_of_call(call));
	if (!session) {
		call_fail(call, -EAGAIN, "there is no session");
		return;
	}
	note_alive(manager, session);
	if (heartbeat->usage) {
		session->usage = *heartbeat->usage;
		session->usage_until_ms =
			manager_now(manager) +
			USAGE_LASTS_HEARTBEATS * settings_heartbeat_ms(&manager->state->cluster.settings);
	}
	const struct node_info *node = state_node(manager->state, session->feed.node);
	if (session->open && node && node->node.state == NODE_DOWN)
		submit_empty_report(manager, session);
	if (session->open && node)
		node_keys_note_shown(manager, call, &node->node);
	/* Nodes hear of a new CA at their heartbeats, so that they do not all ask at once. */
	if (call->caller.authority < cluster_wanted_authority(&manager->state->cluster))
		queue_feed(manager, session);
	call_reply(call, NULL);
}

void handle_report(struct manager *manager, struct call *call)
{
	struct session *session = session_of(manager, rpc_of_call(call));
	struct node_report *report = call->request;
	struct error err;
	if (!session) {
		call_fail(call, -EINVAL, "a report needs a session");
		return;
	}
	if (report->description && node_description_check(report->description, &err) < 0) {
		call_fail(call, -EINVAL, "%s", err.message);
		return;
	}
	submit_report(manager, session, report, false);
	call_reply(call, NULL);
}

/* Most changes to a node, such as to its labels, are nothing to its agent. */
static bool has_news(const struct session *session, const struct assignments *message)
{
	return message->complete || message->changed.count > 0 || message->forgotten.count > 0 || message->networks ||
	       message->wants_all_clear || session->asked_all_clear ||
	       message->next_authority != session->told_authority;
}

static void feed_session(struct manager *manager, struct session *session)
{
	session->queued = false;
	const struct node_info *node = state_node(manager->state, session->feed.node);
	if (!node) {
		end_session(manager, session, -EIDRM, NODE_REMOVED);
		return;
	}
	if (node_has_other_instance(&node->node, session->order.instance)) {
		end_session(manager, session, -EAGAIN, NODE_HAS_OTHER_AGENT);
		return;
	}
	claims_defend(manager, session->rpc, &node->node);
	if (session->lost_description && cluster_is_at(manager->state, CLUSTER_1_1)) {
		end_session(manager, session, -EAGAIN,
			    "the cluster's version has risen, so it needs this node's description again");
		return;
	}
	if (is_unrecorded(manager, session))
		submit_empty_report(manager, session);
	for (bool more = true; more;) {
		SCOPED(assignments, message);
		more = feed_next(&session->feed, manager->state, &message);
		if (!has_news(session, &message))
			continue;
		session->asked_all_clear = message.wants_all_clear;
		session->told_authority = message.next_authority;
		ARRAY_EACH(assignment, &message.changed) {
			if (assignment->launch)
				documents_unseal(&manager->identity, &assignment->launch->spec.documents);
			if (assignment->fetch)
				documents_unseal(&manager->identity, &assignment->fetch->spec.documents);
		}
		call_item(session->call, &message);
	}
	call_flush(session->call);
}

void sessions_step(struct manager *manager)
{
	if (!manager_has_keys(manager))
		return;
	ARRAY_EACH(node, &manager->sessions_to_feed) {
		struct session *session = TABLE_FIND_ID(manager->sessions, *node);
		if (session && session->queued)
			feed_session(manager, session);
	}
	array_clear(&manager->sessions_to_feed);
}

void sessions_tick(struct manager *manager)
{
	if (is_leaderless(manager) || !manager_has_keys(manager))
		TABLE_EACH(session, manager->sessions)
			end_session(manager, session, -EAGAIN, is_leaderless(manager) ? NO_LEADER : NO_KEY);
}

void sessions_lost(struct manager *manager, const struct rpc *rpc)
{
	struct session *session = session_of(manager, rpc);
	if (session)
		end_session(manager, session, 0, NULL);
}

struct rpc *sessions_rpc(const struct manager *manager, uint64_t node)
{
	const struct session *session = TABLE_FIND_ID(manager->sessions, node);
	return session ? session->rpc : NULL;
}

const struct resources *sessions_usage(const struct manager *manager, uint64_t node)
{
	const struct session *session = TABLE_FIND_ID(manager->sessions, node);
	return session && manager_now(manager) < session->usage_until_ms ? &session->usage : NULL;
}

static void tell_of_endpoint(struct manager *manager, struct session *session, uint64_t network, uint64_t key)
{
	if (session && endpoint_feed_note(&session->feed.endpoints, network, key))
		queue_feed(manager, session);
}

static void endpoint_changed(struct manager *manager, uint64_t network, uint64_t key, uint64_t node)
{
	if (network == NETWORK_OF_ROUTERS || network == NETWORK_OF_INGRESS) {
		TABLE_EACH(session, manager->sessions)
			tell_of_endpoint(manager, session, network, key);
		return;
	}
	const struct network_leases *on_network = leases_on(&manager->state->leases, network);
	if (on_network)
		TABLE_EACH(member, on_network->nodes)
			tell_of_endpoint(manager, TABLE_FIND_ID(manager->sessions, member->node), network, key);
	struct session *own = TABLE_FIND_ID(manager->sessions, node);
	if (own && !(on_network && TABLE_FIND_ID(on_network->nodes, node)))
		endpoint_feed_leave(&own->feed.endpoints, network);
}

static void endpoints_changed(struct manager *manager, const struct task *task)
{
	ARRAY_EACH(address, &task->addresses)
		endpoint_changed(manager, address->network, lease_key(task->id, address), task->node);
}

static void review_kept_ports(struct manager *manager, struct session *session)
{
	if (session)
		session->feed.endpoints.knows_kept_ports = false;
	queue_feed(manager, session);
}

void sessions_service_changed(struct manager *manager, const struct service_info *service)
{
	if (!kept_ports_depend_on_service(&service->service))
		return;
	SERVICE_TASKS_EACH(task, service)
		review_kept_ports(manager, TABLE_FIND_ID(manager->sessions, task->task.node));
}

static void review_kept_ports_for(struct manager *manager, const struct task_info *task)
{
	review_kept_ports(manager, TABLE_FIND_ID(manager->sessions, task->task.node));
	if (kept_ports_depend_on_task_elsewhere(task))
		TABLE_EACH(session, manager->sessions)
			if (slot_names_have(&session->feed.endpoints.vacant_slots, &task->task))
				review_kept_ports(manager, session);
}

void sessions_task_changed(struct manager *manager, const struct task_info *task)
{
	endpoints_changed(manager, &task->task);
	if (kept_ports_depend_on_task(task))
		review_kept_ports_for(manager, task);
	struct session *session = feed_is_news(task) ? TABLE_FIND_ID(manager->sessions, task->task.node) : NULL;
	if (session) {
		feed_task_changed(&session->feed, task->task.id);
		queue_feed(manager, session);
	}
}

void sessions_lease_changed(struct manager *manager, uint64_t network, uint64_t key)
{
	endpoint_changed(manager, network, key, 0);
}

void sessions_node_changed(struct manager *manager, const struct node_info *node)
{
	if (node->node.router != 0)
		endpoint_changed(manager, NETWORK_OF_ROUTERS, node->node.router, node->node.id);
	NODE_TASKS_EACH(task, node)
		if (task_holds(&task->task))
			endpoints_changed(manager, &task->task);
	struct session *session = TABLE_FIND_ID(manager->sessions, node->node.id);
	if (session && session->feed.endpoints.vacant_slots.count > 0)
		review_kept_ports(manager, session);
	queue_feed(manager, session);
}

void sessions_all_changed(struct manager *manager)
{
	TABLE_EACH(session, manager->sessions) {
		session->feed.needs_everything = true;
		queue_feed(manager, session);
	}
}
