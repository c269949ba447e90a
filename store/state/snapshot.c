#include "store/state/snapshot.h"

#include "proto/model/record_file.h"
#include "store/state/tables.h"

/* In the order written, so that what a record refers to comes before it. */
enum record_kind { RECORD_CLUSTER = 1, RECORD_NODE, RECORD_SERVICE, RECORD_TASK, RECORD_RECEIPT };
enum { RECORD_HEAD_SIZE = 5 };

static const struct field state_fields[] = {
	FIELD(state, 1, cluster, KIND_STRUCT, .schema = &cluster_schema),
	FIELD(state, 2, managers, KIND_STRUCT, .array = true, .schema = &manager_record_schema),
	FIELD(state, 3, removed_managers, KIND_ID, .array = true),
	FIELD(state, 4, generation, KIND_U64),
};
static const struct schema state_schema = SCHEMA(state, state_fields);

static const struct field receipt_fields[] = {
	FIELD(receipt, 1, id, KIND_ID),
	FIELD(receipt, 2, time_ms, KIND_TIME),
	FIELD(receipt, 3, outcome, KIND_STRUCT, .schema = &outcome_schema),
};
static const struct schema receipt_schema = SCHEMA(receipt, receipt_fields);

static int restore_cluster(struct state *state, void *record, struct error *err)
{
	struct state *saved = record;
	int r = format_check("the cluster", saved->cluster.version, CLUSTER_VERSION, err);
	if (r < 0 || state->cluster.id != 0)
		return r < 0 ? r : error_set(err, -EBADMSG, "it holds two clusters");
	saved->observer = state->observer;
	*state = *saved;
	*saved = (struct state){ 0 };
	return 0;
}

static int restore_node(struct state *state, void *record, struct error *err)
{
	tables_add_node(state, record);
	state->generation--; /* this is no change */
	return 0;
}

static int restore_service(struct state *state, void *record, struct error *err)
{
	struct service *service = record;
	if (service->versions.count == 0)
		return error_set(err, -EBADMSG, "a service has no spec");
	tables_add_service(state, service);
	return 0;
}

static int restore_task(struct state *state, void *record, struct error *err)
{
	struct task *task = record;
	const struct service_info *service = state_service(state, task->service);
	if (!service || (!task_has_ended(task) && !service_spec_of(&service->service, task->version)))
		return error_set(err, -EBADMSG, "a task has no spec");
	tables_add_task(state, task);
	return 0;
}

static int restore_receipt(struct state *state, void *record, struct error *err)
{
	const struct receipt *receipt = record;
	tables_add_receipt(state, receipt->id, receipt->time_ms, &receipt->outcome);
	return 0;
}

static const struct {
	const struct schema *schema;
	int (*restore)(struct state *state, void *record, struct error *err);
} kinds[] = {
	[RECORD_CLUSTER] = { &state_schema, restore_cluster },   [RECORD_NODE] = { &node_schema, restore_node },
	[RECORD_SERVICE] = { &service_schema, restore_service }, [RECORD_TASK] = { &task_schema, restore_task },
	[RECORD_RECEIPT] = { &receipt_schema, restore_receipt },
};

static void save_record(struct buffer *out, enum record_kind kind, const void *record)
{
	buffer_add(out, (uint8_t[RECORD_HEAD_SIZE]){ kind }, RECORD_HEAD_SIZE);
	size_t start = out->size;
	schema_pack(kinds[kind].schema, record, out);
	store_u32(out->data + start - 4, (uint32_t)(out->size - start));
}

void state_save(const struct state *state, struct buffer *out)
{
	buffer_add_u32(out, SNAPSHOT_FORMAT);
	save_record(out, RECORD_CLUSTER, state);
	TABLE_EACH(node, state->nodes)
		save_record(out, RECORD_NODE, &node->node);
	TABLE_EACH(service, state->services)
		save_record(out, RECORD_SERVICE, &service->service);
	TABLE_EACH(task, state->tasks)
		save_record(out, RECORD_TASK, &task->task);
	TABLE_EACH(receipt, state->receipts)
		save_record(out, RECORD_RECEIPT, receipt);
}

static int restore_record(struct state *state, uint8_t kind, struct bytes packed, struct error *err)
{
	if (kind == 0 || kind >= COUNT_OF(kinds) || (kind != RECORD_CLUSTER && state->cluster.id == 0))
		return error_set(err, -EBADMSG, "it has an unexpected record of kind %u", kind);
	void *record = xcalloc(1, kinds[kind].schema->size);
	int r = schema_unpack(kinds[kind].schema, packed, record, err);
	if (r == 0)
		r = kinds[kind].restore(state, record, err);
	schema_free(kinds[kind].schema, record);
	return r;
}

int state_restore(struct state *state, uint64_t index, struct bytes snapshot, struct error *err)
{
	if (snapshot.size < 4)
		return error_set(err, -EBADMSG, "the snapshot is cut short");
	int r = format_check("the snapshot", load_u32(snapshot.data), SNAPSHOT_FORMAT, err);
	if (r < 0)
		return r;
	state_clear(state);
	struct state_observer observer = state->observer;
	state->observer = (struct state_observer){ 0 };
	for (size_t at = 4; r == 0 && at < snapshot.size;) {
		size_t left = snapshot.size - at;
		if (left < RECORD_HEAD_SIZE || load_u32(snapshot.data + at + 1) > left - RECORD_HEAD_SIZE) {
			r = error_set(err, -EBADMSG, "it is cut short");
			break;
		}
		struct bytes packed = { snapshot.data + at + RECORD_HEAD_SIZE, load_u32(snapshot.data + at + 1) };
		r = restore_record(state, snapshot.data[at], packed, err);
		at += RECORD_HEAD_SIZE + packed.size;
	}
	state->observer = observer;
	state->index = index;
	if (r < 0)
		return error_prefix(err, r, "the snapshot cannot be read");
	if (observer.replaced)
		observer.replaced(observer.data);
	return 0;
}
