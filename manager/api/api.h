/*
 * Routes the requests that a manager answers. A new one takes a row in proto/wire/methods.c, one in api.c, and one in
 * tests/cluster/test_roles.py.
 */
#pragma once

#include "manager/server.h"

/*
 * The one entry point for every transport. The call has a sink, a principal, a method and a decoded request. This
 * checks the role, the context and the request, waits at the read barrier, and ends the call, now or later.
 */
void api_handle(struct manager *manager, struct call *call);
bool api_has_route(uint32_t method);

/* Submits a command, and runs `next` once it is applied. If the command is refused, it fails the call instead. */
typedef void outcome_handler(struct manager *manager, struct call *call, const struct outcome *outcome);
void api_submit(struct manager *manager, struct call *call, enum op op, const void *payload, outcome_handler *next);
outcome_handler api_reply_with_outcome;
/*
 * Answers a repeated request from its receipt, and returns whether it had one. It is for handlers that plan moves,
 * since planning again would find the first plan's moves under way.
 */
bool api_repeats_reply(const struct manager *manager, struct call *call);
/* The read barrier: runs `next` once our state holds all that was committed before the call. */
void api_catch_up(struct manager *manager, struct call *call, call_handler *next);
/* For handlers that use the cluster key or the CA. If it returns true, it runs `again` later or fails the call. */
bool api_awaits_keys(struct manager *manager, struct call *call, call_handler *again);
/* If `code` is an error, fails the call with it and returns true. */
static inline bool api_failed(struct call *call, int code, const struct error *err)
{
	if (code < 0)
		call_fail(call, code, "%s", err->message);
	return code < 0;
}

/* Replies with a certificate for `key`, with the subject's id and role, and with all else that its holder needs. */
void api_reply_with_certificate(struct manager *manager, struct call *call, EVP_PKEY *key, struct principal subject,
				uint64_t life_ms);

/* Checks a request before it is routed, so that bad input never enters the log. */
typedef int request_check(const void *request, struct error *err);
request_check check_services_put, check_services_scale, check_node_update, check_cluster_update, check_context_create,
	check_document_relabel, check_team_put;

call_handler handle_join, handle_renew, handle_token_rotate, handle_context_create, handle_context_list;
call_handler handle_renew_key, handle_rotation_watch;
call_handler handle_services_put, handle_service_history, handle_service_rollback, handle_service_rebalance,
	handle_document_list, handle_event_list, handle_audit_list;
call_handler handle_cluster_update, handle_cluster_preview;
call_handler handle_image_list, handle_image_resolve, handle_image_relay;
call_handler handle_stack_list, handle_service_list, handle_network_list, handle_task_list, handle_task_stats,
	handle_node_list, handle_node_inspect;
call_handler handle_cluster_status, handle_cluster_token, handle_manager_remove, handle_manager_transfer;
call_handler handle_log_page, handle_task_log, handle_task_verify, handle_task_exec;
call_handler handle_node_update, handle_volume_list, handle_volume_remove;
call_handler handle_team_put, handle_team_list, handle_make_room;
call_handler handle_cluster_summary, handle_node_map;
call_handler handle_watch, handle_service_explain, handle_services_preview;
