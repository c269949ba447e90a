#include "store/apply/commands.h"

#include "proto/base/id.h"
#include "proto/schema/record_file.h"
#include "store/apply/apply.h"

enum { MOST_RECEIPTS = 100000 };

static const struct field command_fields[] = {
	FIELD(command, 1, id, KIND_ID),
	FIELD(command, 2, op, KIND_U32),
	FIELD(command, 3, payload, KIND_BYTES),
};
const struct schema command_schema = SCHEMA(command, command_fields);

static const struct field entry_fields[] = {
	FIELD(entry, 1, format, KIND_U32),
	FIELD(entry, 2, time_ms, KIND_TIME),
	FIELD(entry, 3, seed, KIND_U64),
	FIELD(entry, 4, commands, KIND_STRUCT, .array = true, .schema = &command_schema),
	FIELD(entry, 5, elapsed_ms, KIND_DURATION),
};
const struct schema entry_schema = SCHEMA(entry, entry_fields);

static const struct field cluster_init_fields[] = {
	FIELD(cluster_init, 1, cluster, KIND_STRUCT, .schema = &cluster_schema),
	FIELD(cluster_init, 2, founder, KIND_STRUCT, .schema = &manager_record_schema),
};
const struct schema cluster_init_schema = SCHEMA(cluster_init, cluster_init_fields);

static const struct field token_rotation_fields[] = {
	FIELD(token_rotation, 1, role, KIND_ENUM, .names = node_role_names),
	FIELD(token_rotation, 2, sealed_secret, KIND_BYTES),
};
const struct schema token_rotation_schema = SCHEMA(token_rotation, token_rotation_fields);

static const struct op_row {
	const struct schema *payload;
	apply_function *apply;
	const char *about; /* what its changes are of, in the cluster's events */
	bool repeatable;   /* a second application does no harm, so it needs no receipt */
} ops[OP_END] = {
	[OP_BARRIER] = { .repeatable = true },
	[OP_CLUSTER_INIT] = { &cluster_init_schema, apply_cluster_init, .repeatable = true },
	[OP_CLUSTER_UPDATE] = { &cluster_settings_schema, apply_cluster_update, "cluster" },
	[OP_MANAGER_ADD] = { &manager_record_schema, apply_manager_add, "manager" },
	[OP_MANAGER_REMOVE] = { &name_request_schema, apply_manager_remove, "manager" },
	[OP_NODE_JOIN] = { &node_schema, apply_node_join, "node" },
	[OP_NODE_REPORT] = { &node_report_schema, apply_node_report, .repeatable = true },
	[OP_NODE_UPDATE] = { &node_update_schema, apply_node_update, "node" },
	[OP_NODES_REMOVE] = { &removal_schema, apply_nodes_remove, "node" },
	[OP_SERVICES_PUT] = { &services_put_schema, apply_services_put, "service" },
	[OP_SERVICES_SCALE] = { &services_scale_schema, apply_services_scale, "service" },
	[OP_SERVICES_REMOVE] = { &removal_schema, apply_services_remove, "service" },
	[OP_STACKS_REMOVE] = { &removal_schema, apply_stacks_remove, "service" },
	[OP_PLAN] = { &plan_schema, apply_plan, .repeatable = true },
	[OP_MANAGER_MOVE] = { &manager_record_schema, apply_manager_move, "manager" },
	[OP_TOKEN_ROTATE] = { &token_rotation_schema, apply_token_rotate, "cluster" },
	[OP_CONTEXT_ADD] = { &context_schema, apply_context_add, "context" },
	[OP_CONTEXTS_REMOVE] = { &removal_schema, apply_contexts_remove, "context" },
	[OP_VOLUME_UPDATE] = { &volume_request_schema, apply_volume_update, "volume" },
	[OP_SERVICE_ROLLBACK] = { &service_rollback_schema, apply_service_rollback, "service" },
	[OP_SERVICE_REBALANCE] = { &rebalance_schema, apply_service_rebalance, "service" },
	[OP_DOCUMENTS_REMOVE] = { &document_request_schema, apply_documents_remove, "secret" },
	[OP_NETWORKS_REMOVE] = { &removal_schema, apply_networks_remove, "network" },
};

struct command command_make(uint64_t id, enum op op, const void *payload)
{
	struct buffer packed = { 0 };
	if (ops[op].payload)
		schema_pack(ops[op].payload, payload, &packed);
	return (struct command){ id, op, buffer_take(&packed) };
}

uint64_t applying_new_id(struct applying *applying)
{
	uint64_t id;
	do
		id = id_next(&applying->seed);
	while (state_task(applying->state, id) || state_service(applying->state, id));
	return id;
}

static void run_command(struct applying *applying, const struct command *command)
{
	const struct op_row *op = &ops[command->op];
	if (!op->apply)
		return;
	void *payload = xcalloc(1, op->payload->size);
	struct error err;
	int r = schema_unpack(op->payload, command->payload, payload, &err);
	if (r == 0)
		r = op->apply(applying, payload, &err);
	schema_free(op->payload, payload);
	if (r < 0) {
		schema_clear(&outcome_schema, applying->outcome);
		*applying->outcome = (struct outcome){ status_from_code(r), xstrdup(err.message) };
	}
	apply_events_of_outcome(applying, op->about);
	if (!op->repeatable)
		tables_add_receipt(applying->state, command->id, applying->state->age_ms, applying->outcome);
}

static void forget_old_receipts(struct state *state)
{
	while (state->receipts && (state->receipts->time_ms + RECEIPT_LIFE_MS < state->age_ms ||
				   HASH_COUNT(state->receipts) > MOST_RECEIPTS))
		tables_delete_receipt(state, state->receipts);
}

int state_apply(struct state *state, uint64_t index, struct bytes packed, command_done *done, void *data,
		struct error *err)
{
	SCOPED(entry, entry);
	if (schema_unpack(&entry_schema, packed, &entry, err) < 0)
		return -EINVAL;
	int r = format_check("the entry", entry.format, ENTRY_FORMAT, err);
	if (r < 0)
		return r;
	ARRAY_EACH(command, &entry.commands)
		if (command->op >= OP_END)
			return error_set(err, -EPROTONOSUPPORT,
					 "this release does not know command %u; use a newer Paddock", command->op);

	state->index = index;
	state->age_ms += entry.elapsed_ms;
	struct applying applying = { state, entry.time_ms, entry.seed };
	ARRAY_EACH(command, &entry.commands) {
		SCOPED(outcome, outcome);
		applying.outcome = &outcome;
		const struct receipt *receipt = state_receipt(state, command->id);
		if (!receipt)
			run_command(&applying, command);
		if (done)
			done(data, command->id, receipt ? &receipt->outcome : &outcome);
	}
	forget_old_receipts(state);
	apply_collect_documents(state);
	return 0;
}

static void copy_outcome(void *ret, uint64_t id, const struct outcome *outcome)
{
	schema_clear(&outcome_schema, ret);
	schema_copy(&outcome_schema, ret, outcome);
}

void state_run(struct state *state, uint64_t id, enum op op, const void *payload, uint64_t wall_ms, struct outcome *ret)
{
	SCOPED(entry, entry);
	entry = (struct entry){ ENTRY_FORMAT, wall_ms, id };
	ARRAY_PUSH(&entry.commands, command_make(id, op, payload));
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&entry_schema, &entry, &packed);
	struct error err;
	int r = state_apply(state, state->index + 1, buffer_view(&packed), ret ? copy_outcome : NULL, ret, &err);
	assert(r == 0);
}
