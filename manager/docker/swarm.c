#include "manager/docker/swarm.h"

#include "manager/ca/authority.h"
#include "manager/docker/emit.h"
#include "manager/docker/input.h"
#include "manager/docker/nodes.h"
#include "manager/docker/routes.h"
#include "proto/base/text.h"
#include "proto/messages/views.h"
#include "proto/model/network.h"

static void emit_setting(struct buffer *out, const char *group, const char *key, uint64_t value)
{
	emit_object(out, group);
	emit_number(out, key, value);
	emit_object_end(out);
}

static void emit_cluster_members(struct buffer *out, const struct manager *manager)
{
	const struct cluster *cluster = &manager->state->cluster;
	emit_header(out, &(struct object){ .id = cluster->id,
					   .created_ms = cluster->created_ms,
					   .updated_ms = cluster->updated_ms,
					   .index = cluster->index });
	emit_object(out, "Spec");
	emit_text(out, "Name", "default");
	emit_raw(out, "Labels", "{}");
	emit_setting(out, "Orchestration", "TaskHistoryRetentionLimit", cluster->settings.task_history);
	emit_raw(out, "Raft", "{\"ElectionTick\":0,\"HeartbeatTick\":0}");
	emit_setting(out, "Dispatcher", "HeartbeatPeriod", settings_heartbeat_ms(&cluster->settings) * NS_PER_MS);
	emit_setting(out, "CAConfig", "NodeCertExpiry", cluster->settings.certificate_life_ms * NS_PER_MS);
	emit_raw(out, "TaskDefaults", "{}");
	emit_raw(out, "EncryptionConfig", "{\"AutoLockManagers\":false}");
	emit_object_end(out);
	emit_object(out, "TLSInfo");
	emit_text(out, "TrustRoot", manager->identity.ca_certificate);
	emit_object_end(out);
	emit_bool(out, "RootRotationInProgress",
		  cluster->rotation.subject == ROTATE_CA && cluster->rotation.step != ROTATION_DONE);
	emit_number(out, "DataPathPort", VXLAN_PORT);
}

void emit_swarm_info(struct buffer *out, const char *key, const struct manager *manager)
{
	const struct state *state = manager->state;
	struct manager_record self = { manager->id, manager->identity.name, manager->identity.address };
	AUTO_FREE char *host = docker_manager_host(&self);
	emit_object(out, key);
	emit_id(out, "NodeID", docker_node_of_manager(state, &self));
	emit_text(out, "NodeAddr", host);
	emit_text(out, "LocalNodeState", "active");
	emit_bool(out, "ControlAvailable", true);
	emit_text(out, "Error", "");
	emit_array(out, "RemoteManagers");
	ARRAY_EACH(record, &state->managers) {
		emit_object(out, NULL);
		emit_id(out, "NodeID", docker_node_of_manager(state, record));
		emit_text(out, "Addr", record->address);
		emit_object_end(out);
	}
	emit_array_end(out);
	emit_number(out, "Nodes", docker_node_count(state));
	emit_number(out, "Managers", state->managers.count);
	emit_object(out, "Cluster");
	emit_cluster_members(out, manager);
	emit_object_end(out);
	emit_object_end(out);
}

void docker_swarm_inspect(struct docker_exchange *exchange)
{
	const struct manager *manager = exchange->manager;
	struct buffer *out = &exchange->out;
	/* A manager that lacks the new keys would make useless tokens, of the new join secrets and the old CA. */
	if (exchange->caller.access == DOCKER_ADMIN && !manager_has_keys(manager)) {
		docker_refuse(exchange, -EAGAIN, KEYS_AWAITED);
		return;
	}
	emit_object(out, NULL);
	emit_cluster_members(out, manager);
	if (exchange->caller.access == DOCKER_ADMIN)
		docker_audit_tokens(exchange);
	emit_object(out, "JoinTokens");
	for (int role = NODE_WORKER; role <= NODE_MANAGER; role++) {
		AUTO_FREE char *token = NULL;
		struct error err;
		if (exchange->caller.access == DOCKER_ADMIN &&
		    docker_failed(exchange,
				  authority_token(&manager->state->cluster, &manager->identity, role, &token, &err),
				  &err))
			return;
		emit_text(out, role == NODE_WORKER ? "Worker" : "Manager", token);
	}
	emit_object_end(out);
	emit_object_end(out);
	docker_reply(exchange, HTTP_OK);
}

/* The steps of an update that have yet to be made. */
struct swarm_update {
	bool rotates[NODE_MANAGER + 1];
};

static void rotate_next(struct docker_exchange *exchange, const void *reply)
{
	struct swarm_update *update = exchange->data;
	for (int role = NODE_WORKER; role <= NODE_MANAGER; role++) {
		if (!update->rotates[role])
			continue;
		update->rotates[role] = false;
		docker_call(exchange, &(struct docker_call){ METHOD_TOKEN_ROTATE, &(struct token_request){ role },
							     .on_reply = rotate_next });
		return;
	}
	docker_reply(exchange, HTTP_OK);
}

/* An answer to an update has no warnings, so what we cannot do is refused. */
static void refuse_the_rest(struct input *in, const json_t *spec, const struct cluster_settings *now)
{
	const json_t *authority = input_object(in, spec, "CAConfig"), *raft = input_object(in, spec, "Raft");
	uint64_t heartbeat_ns = input_number(in, input_object(in, spec, "Dispatcher"), "HeartbeatPeriod", INT64_MAX);
	if (heartbeat_ns != 0 && heartbeat_ns != settings_heartbeat_ms(now) * NS_PER_MS)
		input_fail(in, "HeartbeatPeriod follows from the node timeout; set that with `ctl cluster update "
			       "--node-timeout`");
	if (input_bool(in, input_object(in, spec, "EncryptionConfig"), "AutoLockManagers"))
		input_fail(in, "Paddock cannot lock its managers");
	if (json_array_size(input_array(in, authority, "ExternalCAs")) > 0 ||
	    input_text(in, authority, "SigningCACert") || input_signed(in, authority, "ForceRotate") != 0)
		input_fail(in, "Paddock makes its own CA, and replaces it only for `ctl cluster rotate ca`");
	static const char *const raft_keys[] = { "SnapshotInterval", "KeepOldSnapshots", "LogEntriesForSlowFollowers",
						 "ElectionTick", "HeartbeatTick" };
	for (size_t i = 0; i < COUNT_OF(raft_keys); i++)
		if (input_signed(in, raft, raft_keys[i]) != 0)
			input_fail(in, "Paddock has no setting %s", raft_keys[i]);
	if (json_object_size(input_object(in, spec, "Labels")) > 0 ||
	    !text_equal(text_or(input_text(in, spec, "Name"), "default"), "default") ||
	    input_text(in, input_object(in, input_object(in, spec, "TaskDefaults"), "LogDriver"), "Name"))
		input_fail(in, "a cluster has no name, labels or default log driver");
}

/* A setting that does not change is left zero. */
static void read_settings(struct input *in, const json_t *spec, const struct cluster_settings *now,
			  struct cluster_settings *ret)
{
	const json_t *orchestration = input_object(in, spec, "Orchestration");
	uint64_t history = input_number(in, orchestration, "TaskHistoryRetentionLimit", MOST_TASK_HISTORY),
		 life_ns = input_number(in, input_object(in, spec, "CAConfig"), "NodeCertExpiry", INT64_MAX),
		 life_ms = (life_ns + NS_PER_MS - 1) / NS_PER_MS;
	if (history == 0 && input_member(orchestration, "TaskHistoryRetentionLimit"))
		input_fail(in, "TaskHistoryRetentionLimit: expected at least 1, since the live task counts");
	ret->task_history = history != now->task_history ? (uint32_t)history : 0;
	ret->certificate_life_ms = life_ms != now->certificate_life_ms ? life_ms : 0;
	refuse_the_rest(in, spec, now);
}

void docker_swarm_update(struct docker_exchange *exchange)
{
	const struct cluster *cluster = &exchange->manager->state->cluster;
	if (docker_is_stale(exchange, cluster->index))
		return;
	struct cluster_settings wanted = { 0 };
	struct input in = { 0 };
	read_settings(&in, exchange->body, &cluster->settings, &wanted);
	if (docker_flag(exchange, "rotateManagerUnlockKey"))
		input_fail(&in, "Paddock has no unlock key");
	if (docker_failed(exchange, in.code, &in.err))
		return;
	struct swarm_update update = { { [NODE_WORKER] = docker_flag(exchange, "rotateWorkerToken"),
					 [NODE_MANAGER] = docker_flag(exchange, "rotateManagerToken") } };
	exchange->data = xmemdup(&update, sizeof(update));
	exchange->free_data = free;
	if (wanted.task_history != 0 || wanted.certificate_life_ms != 0)
		docker_call(exchange, &(struct docker_call){ METHOD_CLUSTER_UPDATE, &wanted, .on_reply = rotate_next });
	else
		rotate_next(exchange, NULL);
}

/* Scripts that make sure of a swarm look for Docker's status and words. */
void docker_swarm_exists(struct docker_exchange *exchange)
{
	docker_fail(exchange, HTTP_UNAVAILABLE,
		    "This node is already part of a swarm. Paddock's managers and agents join with `paddock manager` "
		    "and `paddock agent`.");
}
