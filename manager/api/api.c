#include "manager/api/api.h"

#include "manager/api/backup.h"
#include "manager/api/deployers.h"
#include "manager/api/readings.h"
#include "manager/audit/audit.h"
#include "manager/dispatcher/claims.h"
#include "manager/dispatcher/sessions.h"
#include "manager/dispatcher/tunnels.h"
#include "manager/peers/connections.h"
#include "manager/peers/contact.h"
#include "manager/peers/links.h"
#include "manager/rotation/keeper.h"
#include "store/apply/rotation_commands.h"

static const struct route {
	call_handler *handle;
	bool reads;           /* the handler runs behind the read barrier, unless the caller accepts stale state */
	bool needs_rpc;       /* the handler uses the connection itself, through rpc_of_call */
	enum op op;           /* without a handler, the request is submitted as this command's payload */
	request_check *check; /* runs before anything else is done with the request; may be NULL */
} routes[METHOD_END] = {
	[METHOD_JOIN] = { .handle = handle_join, .reads = true, .needs_rpc = true },
	[METHOD_SESSION] = { .handle = handle_session, .needs_rpc = true },
	[METHOD_CLAIM] = { .handle = handle_claim },
	[METHOD_HEARTBEAT] = { .handle = handle_heartbeat, .needs_rpc = true },
	[METHOD_REPORT] = { .handle = handle_report, .needs_rpc = true },
	[METHOD_DOCKER_TUNNEL] = { .handle = handle_docker_tunnel, .needs_rpc = true },
	[METHOD_READ_LOG] = { .handle = handle_task_log },
	[METHOD_READ_KERNEL] = { .handle = handle_task_verify },
	[METHOD_TASK_VERIFY] = { .handle = handle_task_verify },
	[METHOD_REPLICATE] = { .handle = handle_replicate, .needs_rpc = true },
	[METHOD_NODES_HEARD] = { .handle = handle_nodes_heard },
	[METHOD_MANAGERS_HEARD] = { .handle = handle_managers_heard },
	[METHOD_SERVICES_PUT] = { .handle = handle_services_put, .check = check_services_put },
	[METHOD_SERVICES_SCALE] = { .op = OP_SERVICES_SCALE, .check = check_services_scale },
	[METHOD_SERVICES_REMOVE] = { .op = OP_SERVICES_REMOVE },
	[METHOD_STACKS_REMOVE] = { .op = OP_STACKS_REMOVE },
	[METHOD_SERVICE_LIST] = { .handle = handle_service_list, .reads = true },
	[METHOD_SERVICE_INSPECT] = { .handle = handle_service_list, .reads = true },
	[METHOD_TASK_LIST] = { .handle = handle_task_list, .reads = true },
	[METHOD_TASK_LOG] = { .handle = handle_task_log },
	[METHOD_NODE_LIST] = { .handle = handle_node_list, .reads = true },
	[METHOD_NODE_INSPECT] = { .handle = handle_node_inspect, .reads = true },
	[METHOD_NODE_UPDATE] = { .handle = handle_node_update, .check = check_node_update },
	[METHOD_NODES_REMOVE] = { .op = OP_NODES_REMOVE },
	[METHOD_CLUSTER_STATUS] = { .handle = handle_cluster_status, .reads = true },
	[METHOD_CLUSTER_SUMMARY] = { .handle = handle_cluster_summary, .reads = true },
	[METHOD_NODE_MAP] = { .handle = handle_node_map, .reads = true },
	[METHOD_CLUSTER_TOKEN] = { .handle = handle_cluster_token, .reads = true },
	[METHOD_CLUSTER_UPDATE] = { .handle = handle_cluster_update, .check = check_cluster_update },
	[METHOD_CLUSTER_PREVIEW] = { .handle = handle_cluster_preview, .reads = true, .check = check_cluster_update },
	[METHOD_MANAGER_REMOVE] = { .handle = handle_manager_remove, .reads = true },
	[METHOD_MANAGER_TRANSFER] = { .handle = handle_manager_transfer, .reads = true },
	[METHOD_WATCH] = { .handle = handle_watch, .reads = true },
	[METHOD_SERVICE_EXPLAIN] = { .handle = handle_service_explain, .reads = true },
	[METHOD_SERVICES_PREVIEW] = { .handle = handle_services_preview, .reads = true, .check = check_services_put },
	[METHOD_RENEW] = { .handle = handle_renew, .needs_rpc = true },
	[METHOD_TOKEN_ROTATE] = { .handle = handle_token_rotate },
	[METHOD_BACKUP] = { .handle = handle_backup, .reads = true },
	[METHOD_CONTEXT_CREATE] = { .handle = handle_context_create, .check = check_context_create },
	[METHOD_CONTEXT_LIST] = { .handle = handle_context_list, .reads = true },
	[METHOD_CONTEXTS_REMOVE] = { .op = OP_CONTEXTS_REMOVE },
	[METHOD_TASK_EXEC] = { .handle = handle_task_exec },
	[METHOD_RUN_EXEC] = { .handle = handle_task_exec },
	[METHOD_VOLUME_LIST] = { .handle = handle_volume_list, .reads = true },
	[METHOD_VOLUME_UPDATE] = { .op = OP_VOLUME_UPDATE },
	[METHOD_VOLUME_ERASE] = { .handle = handle_volume_remove, .reads = true },
	[METHOD_ERASE_VOLUME] = { .handle = handle_volume_remove, .reads = true },
	[METHOD_SERVICE_HISTORY] = { .handle = handle_service_history, .reads = true },
	[METHOD_SERVICE_ROLLBACK] = { .handle = handle_service_rollback, .reads = true },
	[METHOD_SERVICE_REBALANCE] = { .handle = handle_service_rebalance, .reads = true },
	[METHOD_DOCUMENT_LIST] = { .handle = handle_document_list, .reads = true },
	[METHOD_DOCUMENTS_REMOVE] = { .op = OP_DOCUMENTS_REMOVE },
	[METHOD_DOCUMENT_RELABEL] = { .op = OP_DOCUMENT_RELABEL, .check = check_document_relabel },
	[METHOD_EVENT_LIST] = { .handle = handle_event_list, .reads = true },
	[METHOD_AUDIT_LIST] = { .handle = handle_audit_list, .reads = true },
	[METHOD_IMAGE_LIST] = { .handle = handle_image_list, .reads = true },
	[METHOD_READ_IMAGES] = { .handle = handle_image_relay },
	[METHOD_IMAGE_RESOLVE] = { .handle = handle_image_resolve, .reads = true },
	[METHOD_RESOLVE_IMAGE] = { .handle = handle_image_relay },
	[METHOD_NETWORK_LIST] = { .handle = handle_network_list, .reads = true },
	[METHOD_NETWORKS_REMOVE] = { .op = OP_NETWORKS_REMOVE },
	[METHOD_TASK_STATS] = { .handle = handle_task_stats, .reads = true },
	[METHOD_READ_USAGE] = { .handle = handle_read_usage },
	[METHOD_LOG_PAGE] = { .handle = handle_log_page, .reads = true },
	[METHOD_STACK_LIST] = { .handle = handle_stack_list, .reads = true },
	[METHOD_VOLUME_REMOVE] = { .handle = handle_volume_remove, .reads = true },
	[METHOD_TASKS_RESTART] = { .op = OP_TASKS_RESTART },
	[METHOD_MAKE_ROOM] = { .handle = handle_make_room, .reads = true },
	[METHOD_TEAM_PUT] = { .handle = handle_team_put, .check = check_team_put },
	[METHOD_TEAM_LIST] = { .handle = handle_team_list, .reads = true },
	[METHOD_TEAMS_REMOVE] = { .op = OP_TEAMS_REMOVE },
	[METHOD_ROTATE] = { .op = OP_ROTATION_BEGIN },
	[METHOD_ROTATION_WATCH] = { .handle = handle_rotation_watch, .reads = true },
	[METHOD_RENEW_KEY] = { .handle = handle_renew_key, .needs_rpc = true },
	[METHOD_READ_CLUSTER_KEY] = { .handle = handle_read_cluster_key },
	[METHOD_SERVICE_RUN] = { .op = OP_SERVICE_RUN },
};

/* What to do with a call once its command has been applied. One of the two handlers is set. */
struct continuation {
	struct manager *manager;
	struct call *call;
	outcome_handler *with_outcome;
	call_handler *without;
};

static void resume(void *data, const struct outcome *outcome)
{
	AUTO_FREE struct continuation *next = data;
	if (outcome_is_of_stale_key(outcome))
		routes[next->call->method].handle(next->manager, next->call); /* it seals the request again */
	else if (outcome->status != STATUS_OK)
		call_fail(next->call, status_to_code(outcome->status), "%s", outcome->message);
	else if (next->with_outcome)
		next->with_outcome(next->manager, next->call, outcome);
	else
		next->without(next->manager, next->call);
}

void api_submit(struct manager *manager, struct call *call, enum op op, const void *payload, outcome_handler *next)
{
	/* An id that was used before makes the command a repeat. A deployer's was made its own when it was admitted. */
	uint64_t id = call->caller.role & ANY_WRITER ? call->once : 0;
	struct continuation continuation = { manager, call, .with_outcome = next };
	audit_submit(manager, call, id, op, payload, resume, xmemdup(&continuation, sizeof(continuation)));
}

bool api_repeats_reply(const struct manager *manager, struct call *call)
{
	const struct receipt *receipt = state_receipt(manager->state, call->once);
	if (!receipt || receipt->outcome.status != STATUS_OK)
		return false;
	audit_repeat(call);
	call_reply(call, &receipt->outcome);
	return true;
}

void api_catch_up(struct manager *manager, struct call *call, call_handler *next)
{
	struct continuation continuation = { manager, call, .without = next };
	replica_catch_up(manager->replica, call->timeout_ms, resume, xmemdup(&continuation, sizeof(continuation)));
}

bool api_awaits_keys(struct manager *manager, struct call *call, call_handler *again)
{
	if (manager_has_keys(manager))
		return false;
	if (call_is_gone(call))
		call_fail(call, -EAGAIN, KEYS_AWAITED);
	else
		api_catch_up(manager, call, again);
	return true;
}

void api_reply_with_outcome(struct manager *manager, struct call *call, const struct outcome *outcome)
{
	call_reply(call, outcome);
}

static void route_call(struct manager *manager, struct call *call)
{
	const struct route *route = &routes[call->method];
	struct error err;
	if (route->check && api_failed(call, route->check(call->request, &err), &err))
		return;
	if (!route->handle)
		api_submit(manager, call, route->op, call->request, api_reply_with_outcome);
	else if (route->reads && !call->stale)
		api_catch_up(manager, call, route->handle);
	else if (route->reads && manager->state->cluster.id == 0)
		call_fail(call, -EAGAIN, "this manager has no state to show until it has heard from a leader");
	else
		route->handle(manager, call);
}

static void admit_context(struct manager *manager, struct call *call)
{
	struct error err;
	if (api_failed(call,
		       connections_check_context(manager, &call->caller, &err) ?: deployers_admit(manager, call, &err),
		       &err))
		return;
	call->stale = true; /* the call has passed the read barrier already, if it needed to */
	route_call(manager, call);
}

bool api_has_route(uint32_t method)
{
	return method < METHOD_END && (routes[method].handle || routes[method].op != OP_BARRIER);
}

static int check_call(const struct call *call, struct error *err)
{
	if (!api_has_route(call->method))
		return method_refuse_unknown(call->method, err);
	int r = method_check_caller(call->method, call->caller.role, err);
	if (r == 0 && routes[call->method].needs_rpc && !rpc_of_call(call))
		return error_set(err, -EINVAL, "%s can be called only over the cluster's own protocol",
				 method_find(call->method)->name);
	return r;
}

void api_handle(struct manager *manager, struct call *call)
{
	audit_watch(manager, call);
	struct error err;
	if (api_failed(call, check_call(call, &err), &err) || connections_turn_away(manager, call))
		return;
	/* A token or a context may have been revoked a moment ago, so joins and changes are judged on fresh state. */
	bool is_context = principal_is_context(&call->caller);
	if (call->caller.role == ROLE_JOINER || (is_context && !(method_find(call->method)->callers & ROLE_READER)))
		call->stale = false;
	if (!is_context)
		route_call(manager, call);
	else if (call->stale)
		admit_context(manager, call);
	else
		api_catch_up(manager, call, admit_context);
}
