#include "proto/wire/methods.h"

#include "proto/model/backup.h"
#include "proto/model/exec.h"
#include "proto/model/explanation.h"
#include "proto/model/messages.h"
#include "proto/model/verification.h"
#include "proto/model/views.h"

static const struct method_row methods[METHOD_END] = {
	[METHOD_JOIN] = { "join", ROLE_JOINER, &join_request_schema, NULL, &join_reply_schema },
	[METHOD_SESSION] = { "session", ROLE_WORKER, &node_report_schema, &assignments_schema, NULL },
	[METHOD_HEARTBEAT] = { "heartbeat", ROLE_WORKER, &heartbeat_schema, NULL, NULL },
	[METHOD_REPORT] = { "report", ROLE_WORKER, &node_report_schema, NULL, NULL },
	[METHOD_READ_LOG] = { "read-log", ROLE_MANAGER, &log_request_schema, NULL, &log_chunk_schema },
	[METHOD_REPLICATE] = { "replicate", ROLE_MANAGER, &opaque_schema, NULL, NULL },
	[METHOD_NODES_HEARD] = { "nodes-heard", ROLE_MANAGER, &heard_from_schema, NULL, NULL },
	[METHOD_MANAGERS_HEARD] = { "managers-heard", ROLE_MANAGER, &heard_from_schema, NULL, NULL },
	[METHOD_SERVICES_PUT] = { "services-put", ROLE_ADMIN, &services_put_schema, NULL, &outcome_schema },
	[METHOD_SERVICES_SCALE] = { "services-scale", ROLE_ADMIN, &services_scale_schema, NULL, &outcome_schema },
	[METHOD_SERVICES_REMOVE] = { "services-remove", ROLE_ADMIN, &removal_schema, NULL, &outcome_schema },
	[METHOD_STACKS_REMOVE] = { "stacks-remove", ROLE_ADMIN, &removal_schema, NULL, &outcome_schema },
	[METHOD_SERVICE_LIST] = { "service-list", ANY_USER, &query_schema, &service_row_schema, NULL },
	[METHOD_SERVICE_INSPECT] = { "service-inspect", ANY_USER, &query_schema, &service_view_schema, NULL },
	[METHOD_TASK_LIST] = { "task-list", ANY_USER, &query_schema, &task_view_schema, NULL },
	[METHOD_TASK_LOG] = { "task-log", ANY_USER, &log_request_schema, NULL, &log_chunk_schema },
	[METHOD_NODE_LIST] = { "node-list", ANY_USER, &query_schema, &node_row_schema, NULL },
	[METHOD_NODE_INSPECT] = { "node-inspect", ANY_USER, &query_schema, &node_view_schema, NULL },
	[METHOD_NODE_UPDATE] = { "node-update", ROLE_ADMIN, &node_update_schema, NULL, &outcome_schema },
	[METHOD_NODES_REMOVE] = { "nodes-remove", ROLE_ADMIN, &removal_schema, NULL, &outcome_schema },
	[METHOD_CLUSTER_STATUS] = { "cluster-status", ANY_USER, NULL, NULL, &cluster_view_schema },
	[METHOD_CLUSTER_TOKEN] = { "cluster-token", ROLE_ADMIN, &token_request_schema, NULL, &token_view_schema },
	[METHOD_CLUSTER_UPDATE] = { "cluster-update", ROLE_ADMIN, &cluster_settings_schema, NULL, &outcome_schema },
	[METHOD_MANAGER_REMOVE] = { "manager-remove", ROLE_ADMIN, &name_request_schema, NULL, &outcome_schema },
	[METHOD_MANAGER_TRANSFER] = { "manager-transfer", ROLE_ADMIN, &name_request_schema, NULL, &outcome_schema },
	[METHOD_WATCH] = { "watch", ANY_USER, &watch_request_schema, &progress_schema, NULL },
	[METHOD_SERVICE_EXPLAIN] = { "service-explain", ANY_USER, &explain_request_schema, &opaque_schema,
				     &explanation_schema },
	[METHOD_SERVICES_PREVIEW] = { "services-preview", ROLE_ADMIN, &services_put_schema, &opaque_schema,
				      &preview_schema },
	[METHOD_TASK_VERIFY] = { "task-verify", ANY_USER, &task_request_schema, NULL, &verification_schema },
	[METHOD_READ_KERNEL] = { "read-kernel", ROLE_MANAGER, &task_request_schema, NULL, &verification_schema },
	[METHOD_RENEW] = { "renew", ROLE_WORKER, NULL, NULL, &join_reply_schema },
	[METHOD_TOKEN_ROTATE] = { "token-rotate", ROLE_ADMIN, &token_request_schema, NULL, &token_view_schema },
	[METHOD_BACKUP] = { "backup", ROLE_ADMIN, NULL, &opaque_schema, &backup_key_schema },
	[METHOD_CONTEXT_CREATE] = { "context-create", ROLE_ADMIN, &context_request_schema, NULL, &join_reply_schema },
	[METHOD_CONTEXT_LIST] = { "context-list", ROLE_ADMIN, &query_schema, &context_schema, NULL },
	[METHOD_CONTEXTS_REMOVE] = { "contexts-remove", ROLE_ADMIN, &removal_schema, NULL, &outcome_schema },
	[METHOD_TASK_EXEC] = { "task-exec", ROLE_ADMIN, &exec_request_schema, NULL, &exec_reply_schema },
	[METHOD_RUN_EXEC] = { "run-exec", ROLE_MANAGER, &exec_request_schema, NULL, &exec_reply_schema },
	[METHOD_SERVICE_HISTORY] = { "service-history", ANY_USER, &name_request_schema, &version_view_schema, NULL },
	[METHOD_SERVICE_ROLLBACK] = { "service-rollback", ROLE_ADMIN, &service_rollback_schema, NULL, &outcome_schema },
	[METHOD_SERVICE_REBALANCE] = { "service-rebalance", ROLE_ADMIN, &name_request_schema, NULL, &outcome_schema },
	[METHOD_DOCUMENT_LIST] = { "document-list", ANY_USER, &document_request_schema, &document_view_schema, NULL },
	[METHOD_DOCUMENTS_REMOVE] = { "documents-remove", ROLE_ADMIN, &document_request_schema, NULL, &outcome_schema },
	[METHOD_EVENT_LIST] = { "event-list", ANY_USER, &event_request_schema, &event_schema, NULL },
	[METHOD_VOLUME_LIST] = { "volume-list", ANY_USER, &query_schema, &volume_view_schema, NULL },
	[METHOD_VOLUME_UPDATE] = { "volume-update", ROLE_ADMIN, &volume_request_schema, NULL, &outcome_schema },
	[METHOD_VOLUME_ERASE] = { "volume-erase", ROLE_ADMIN, &volume_request_schema, NULL, NULL },
	[METHOD_ERASE_VOLUME] = { "erase-volume", ROLE_MANAGER, &volume_request_schema, NULL, NULL },
	[METHOD_NETWORK_LIST] = { "network-list", ANY_USER, &query_schema, &network_view_schema, NULL },
	[METHOD_NETWORKS_REMOVE] = { "networks-remove", ROLE_ADMIN, &removal_schema, NULL, &outcome_schema },
	[METHOD_TASK_STATS] = { "task-stats", ANY_USER, &query_schema, &task_stats_schema, NULL },
	[METHOD_READ_USAGE] = { "read-usage", ROLE_MANAGER, &usage_request_schema, &usage_reading_schema, NULL },
};

const struct method_row *method_find(uint32_t method)
{
	return method < METHOD_END && methods[method].name ? &methods[method] : NULL;
}
