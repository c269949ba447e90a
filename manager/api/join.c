/* Admitting managers and agents. The token is checked before anything enters the log. */
#include "manager/api/api.h"
#include "manager/ca/authority.h"
#include "proto/base/log.h"
#include "proto/wire/address.h"

static void issue_certificate(struct manager *manager, struct call *call, const struct outcome *outcome)
{
	const struct join_request *request = call->request;
	AUTO(authority_close) struct authority authority = { 0 };
	struct error err;
	int r = call->rpc ? authority_open(&manager->state->cluster, &manager->identity, &authority, &err)
			  : error_set(&err, -EAGAIN, "the joiner has gone");
	if (api_failed(call, r, &err))
		return;
	bool is_agent = request->description != NULL;
	SCOPED(join_reply, reply);
	reply.certificate = authority_issue(&authority, stream_peer_key(rpc_stream(call->rpc)),
					    is_agent ? ROLE_WORKER : ROLE_MANAGER);
	reply.ca_certificate = xstrdup(manager->identity.ca_certificate);
	if (!is_agent)
		reply.cluster_key = bytes_copy(manager->identity.cluster_key);
	ARRAY_EACH(record, &manager->state->managers)
		ARRAY_PUSH(&reply.managers, xstrdup(record->address));
	log_info("%s %s joined", is_agent ? "node" : "manager", request->name);
	call_reply(call, &reply);
}

/* Returns the enum node_role that the token grants. */
static int check_join(const struct manager *manager, const struct join_request *request, struct error *err)
{
	if (manager->state->cluster.id == 0)
		return error_set(err, -EAGAIN, "it has not heard from a leader yet");
	AUTO(authority_close) struct authority authority = { 0 };
	int r = authority_open(&manager->state->cluster, &manager->identity, &authority, err);
	if (r < 0)
		return r;
	int role = authority_role_of(&authority, request->secret);
	if (role < 0)
		return error_set(err, -EACCES, "the token is not valid for this cluster");
	if (!request->description && role != NODE_MANAGER)
		return error_set(err, -EACCES, "that is the worker token; a manager needs `ctl cluster token manager`");
	AUTO(flaw_clear) struct flaw flaw = { 0 };
	if (schema_check(&join_request_schema, request, &flaw) < 0)
		return flaw_tell(&flaw, err);
	struct address address;
	r = request->description ? node_description_check(request->description, err)
				 : address_parse(request->manager_address, &address, err);
	if (r == 0)
		r = name_check(request->description ? "node" : "manager", request->name, err);
	return r < 0 ? r : role;
}

void handle_join(struct manager *manager, struct call *call)
{
	const struct join_request *request = call->request;
	struct error err;
	int role = check_join(manager, request, &err);
	if (api_failed(call, role, &err))
		return;
	if (request->description) {
		struct node node = { call->caller.id,
				     request->name,
				     role,
				     NODE_READY,
				     request->availability,
				     .description = *request->description,
				     .taints = request->taints };
		api_submit(manager, call, OP_NODE_JOIN, &node, issue_certificate);
	} else {
		struct manager_record record = { call->caller.id, request->name, request->manager_address };
		api_submit(manager, call, OP_MANAGER_ADD, &record, issue_certificate);
	}
}
