#include "store/state/snapshot.h"

#include "proto/schema/record_file.h"
#include "store/state/documents.h"
#include "store/state/networks.h"
#include "store/state/snapshot_format_1.h"
#include "store/state/tables.h"
#include "store/state/teams.h"
#include "store/state/volumes.h"

/* The numbers are stored, and are never reused. */
enum record_kind {
	RECORD_FORMAT_1_HEAD = 1,
	RECORD_NODE = 2,
	RECORD_SERVICE = 3,
	RECORD_TASK = 4,
	RECORD_RECEIPT = 5,
	RECORD_HEAD = 6,
	RECORD_STACK = 7,
	RECORD_DOCUMENT = 8,
	RECORD_NETWORK = 9,
	RECORD_VOLUME = 10,
	RECORD_CONTEXT = 11,
	RECORD_TEAM = 12,
};
enum { FORMAT_SIZE = 4, RECORD_HEAD_SIZE = 5, RECORDS_A_BATCH = 32 };

/* A snapshot's first record: all of the state that has no record of its own. */
static const struct field state_fields[] = {
	FIELD(state, 1, cluster, KIND_STRUCT, .schema = &cluster_schema, .since = CLUSTER_1_1),
	FIELD(state, 2, managers, KIND_STRUCT, .array = true, .schema = &manager_record_schema, .since = CLUSTER_1_1),
	FIELD(state, 3, removed_managers, KIND_ID, .array = true, .since = CLUSTER_1_1),
	FIELD(state, 4, generation, KIND_U64, .since = CLUSTER_1_1),
	FIELD(state, 6, events, KIND_STRUCT, .array = true, .schema = &event_schema, .since = CLUSTER_1_1),
	FIELD(state, 15, age_ms, KIND_DURATION, .since = CLUSTER_1_1),
	FIELD(state, 25, audit, KIND_STRUCT, .schema = &audit_trail_schema, .since = CLUSTER_1_1),
};
static const struct schema state_schema = SCHEMA(state, state_fields);

static const struct field receipt_fields[] = {
	FIELD(receipt, 1, id, KIND_ID),
	FIELD(receipt, 2, time_ms, KIND_TIME),
	FIELD(receipt, 3, outcome, KIND_STRUCT, .schema = &outcome_schema),
	FIELD(receipt, 4, is_audited, KIND_BOOL, .since = CLUSTER_1_1),
};
static const struct schema receipt_schema = SCHEMA(receipt, receipt_fields);

static int restore_head(struct state *state, void *record, struct error *err)
{
	struct state *saved = record;
	int r = cluster_version_check(state, saved->cluster.version, err);
	if (r < 0 || state->cluster.id != 0)
		return r < 0 ? r : error_set(err, -EBADMSG, "it holds two clusters");
	saved->release_version = state->release_version;
	state_clear(state);
	*state = *saved;
	*saved = (struct state){ 0 };
	return 0;
}

static int restore_format_1_head(struct state *state, void *record, struct error *err)
{
	struct format_1_head *head = record;
	struct state *rest = &head->rest;
	rest->cluster = head->cluster.cluster;
	int r = restore_head(state, rest, err);
	if (r < 0)
		return r;
	head->cluster.cluster = (struct cluster){ 0 };
	format_1_head_take_objects(head, state);
	return 0;
}

static int restore_stack(struct state *state, void *record, struct error *err)
{
	objects_add(&state->stacks, &stack_record_schema, record);
	return 0;
}

static int restore_document(struct state *state, void *record, struct error *err)
{
	documents_add(state, record);
	return 0;
}

static int restore_network(struct state *state, void *record, struct error *err)
{
	networks_add(state, record);
	return 0;
}

static int restore_volume(struct state *state, void *record, struct error *err)
{
	volumes_add(state, record);
	return 0;
}

static int restore_context(struct state *state, void *record, struct error *err)
{
	objects_add(&state->contexts, &context_schema, record);
	return 0;
}

static int restore_team(struct state *state, void *record, struct error *err)
{
	if (state_team_named(state, ((const struct team *)record)->name))
		return error_set(err, -EBADMSG, "it holds a team twice");
	teams_add(state, record);
	return 0;
}

static int restore_node(struct state *state, void *record, struct error *err)
{
	const struct node *node = record;
	if (state_node(state, node->id) || state_node_named(state, node->name))
		return error_set(err, -EBADMSG, "it holds a node twice");
	if (node_description_check(&node->description, err) < 0)
		return -EBADMSG;
	tables_add_node(state, record);
	state->generation--; /* adding the node raised it, but restoring changes nothing */
	return 0;
}

static int restore_service(struct state *state, void *record, struct error *err)
{
	struct service *service = record;
	if (service->versions.count == 0)
		return error_set(err, -EBADMSG, "a service has no spec");
	if (state_service(state, service->id) || (!service->removed && state_service_named(state, service->name)))
		return error_set(err, -EBADMSG, "it holds a service twice");
	ARRAY_EACH(version, &service->versions) {
		AUTO(constraints_clear) constraint_array constraints = { 0 };
		if (constraints_parse(&version->spec.placement.constraints, &constraints, err) < 0)
			return -EBADMSG;
	}
	tables_add_service(state, service);
	return 0;
}

static int restore_task(struct state *state, void *record, struct error *err)
{
	struct task *task = record;
	const struct service_info *service = state_service(state, task->service);
	if (!service || (!task_has_ended(task) && !service_spec_of(&service->service, task->version)))
		return error_set(err, -EBADMSG, "a task has no spec");
	if (state_task(state, task->id))
		return error_set(err, -EBADMSG, "it holds a task twice");
	tables_add_task(state, task);
	return 0;
}

static int restore_receipt(struct state *state, void *record, struct error *err)
{
	const struct receipt *receipt = record;
	tables_add_receipt(state, receipt->id, receipt->time_ms, &receipt->outcome);
	state_receipt(state, receipt->id)->is_audited = receipt->is_audited;
	return 0;
}

static const struct {
	const struct schema *schema;
	int (*restore)(struct state *state, void *record, struct error *err);
} kinds[] = {
	[RECORD_FORMAT_1_HEAD] = { &format_1_head_schema, restore_format_1_head },
	[RECORD_NODE] = { &node_schema, restore_node },
	[RECORD_SERVICE] = { &service_schema, restore_service },
	[RECORD_TASK] = { &task_schema, restore_task },
	[RECORD_RECEIPT] = { &receipt_schema, restore_receipt },
	[RECORD_HEAD] = { &state_schema, restore_head },
	[RECORD_STACK] = { &stack_record_schema, restore_stack },
	[RECORD_DOCUMENT] = { &document_schema, restore_document },
	[RECORD_NETWORK] = { &network_schema, restore_network },
	[RECORD_VOLUME] = { &volume_schema, restore_volume },
	[RECORD_CONTEXT] = { &context_schema, restore_context },
	[RECORD_TEAM] = { &team_schema, restore_team },
};

struct saver {
	uint32_t version; /* the cluster's, so that every manager can read what is saved */
	struct buffer *out;
	size_t chunk_size; /* `out` is drained into the sink whenever it holds this much */
	void (*sink)(void *data, struct bytes chunk);
	void *data;
};

static void save_record(const struct saver *saver, enum record_kind kind, const void *record)
{
	struct buffer *out = saver->out;
	buffer_add(out, (uint8_t[RECORD_HEAD_SIZE]){ kind }, RECORD_HEAD_SIZE);
	size_t start = out->size, drained = 0;
	schema_pack_for(kinds[kind].schema, record, saver->version, out);
	store_u32(out->data + start - 4, (uint32_t)(out->size - start));
	for (; saver->sink && out->size - drained >= saver->chunk_size; drained += saver->chunk_size)
		saver->sink(saver->data, (struct bytes){ out->data + drained, saver->chunk_size });
	buffer_drop_front(out, drained);
}

static void save_objects(const struct saver *saver, enum record_kind kind, const struct object_table *table)
{
	OBJECTS_EACH(object, record, table)
		save_record(saver, kind, record);
}

static void save_head_and_objects(const struct saver *saver, const struct state *state)
{
	if (!cluster_is_at(state, CLUSTER_1_1)) {
		AUTO(format_1_head_return) struct format_1_head head = format_1_head_of(state);
		buffer_add_u32(saver->out, 1);
		save_record(saver, RECORD_FORMAT_1_HEAD, &head);
		return;
	}
	buffer_add_u32(saver->out, SNAPSHOT_FORMAT);
	save_record(saver, RECORD_HEAD, state);
	TABLE_EACH(team, state->teams)
		save_record(saver, RECORD_TEAM, &team->team);
	save_objects(saver, RECORD_STACK, &state->stacks);
	save_objects(saver, RECORD_CONTEXT, &state->contexts);
	save_objects(saver, RECORD_DOCUMENT, &state->documents);
	save_objects(saver, RECORD_NETWORK, &state->networks);
	save_objects(saver, RECORD_VOLUME, &state->volumes);
}

static int compare_ages(const void *a, const void *b)
{
	return COMPARE((*(const struct task_info *const *)a)->order, (*(const struct task_info *const *)b)->order);
}

/* Format 1 has the oldest task first, so that its snapshots are the same as release 1.0.0's. */
static void save_tasks(const struct saver *saver, const struct state *state)
{
	AUTO_ARRAY task_array tasks = { 0 };
	STATE_TASKS_EACH(task, state) {
		if (cluster_is_at(state, CLUSTER_1_1))
			save_record(saver, RECORD_TASK, &task->task);
		else
			ARRAY_PUSH(&tasks, task);
	}
	ARRAY_SORT(&tasks, compare_ages);
	ARRAY_EACH(task, &tasks)
		save_record(saver, RECORD_TASK, &(*task)->task);
}

/* What a record refers to is written before it. */
static void save_records(const struct saver *saver, const struct state *state)
{
	save_head_and_objects(saver, state);
	TABLE_EACH(node, state->nodes)
		save_record(saver, RECORD_NODE, &node->node);
	TABLE_EACH(service, state->services)
		save_record(saver, RECORD_SERVICE, &service->service);
	save_tasks(saver, state);
	TABLE_EACH(receipt, state->receipts)
		save_record(saver, RECORD_RECEIPT, receipt);
}

void state_save(const struct state *state, struct buffer *out)
{
	save_records(&(struct saver){ .version = state->cluster.version, .out = out }, state);
}

void state_save_chunks(const struct state *state, size_t chunk_size, void (*sink)(void *data, struct bytes chunk),
		       void *data)
{
	AUTO_BUFFER struct buffer rest = { 0 };
	save_records(&(struct saver){ .version = state->cluster.version,
				      .out = &rest,
				      .chunk_size = chunk_size,
				      .sink = sink,
				      .data = data },
		     state);
	if (rest.size > 0)
		sink(data, buffer_view(&rest));
}

struct unpacked {
	enum record_kind kind;
	void *record;
};

/* Restoring tasks mostly waits for memory. Asking for what several records need at once lets those waits overlap. */
struct batch {
	struct unpacked items[RECORDS_A_BATCH];
	size_t count;
};

static int unpack_record(const struct state *state, uint8_t kind, struct bytes packed, struct batch *batch,
			 struct error *err)
{
	if (kind == 0 || kind >= COUNT_OF(kinds))
		return error_set(err, -EPROTONOSUPPORT,
				 "this release does not know records of kind %u; use a newer Paddock", kind);
	if (kind != RECORD_HEAD && kind != RECORD_FORMAT_1_HEAD && state->cluster.id == 0)
		return error_set(err, -EBADMSG, "it has an unexpected record of kind %u", kind);
	void *record = xcalloc(1, kinds[kind].schema->size);
	int r = schema_unpack_strictly(kinds[kind].schema, packed, state_release_version(state), record, err);
	if (r == 0)
		batch->items[batch->count++] = (struct unpacked){ kind, record };
	else
		schema_free(kinds[kind].schema, record);
	return r;
}

static void prefetch_for_tasks(const struct state *state, const struct batch *batch)
{
	const struct node_info *nodes[RECORDS_A_BATCH];
	size_t count = 0;
	ARRAY_EACH(each, batch) {
		if (each->kind != RECORD_TASK)
			continue;
		const struct task *task = each->record;
		task_index_prefetch(&state->tasks, task->id);
		if ((nodes[count] = state_node(state, task->node)))
			__builtin_prefetch(&nodes[count++]->allocated);
	}
	for (size_t i = 0; i < count; i++) {
		if (nodes[i]->tasks)
			__builtin_prefetch(&nodes[i]->tasks->prev_on_node);
		if (nodes[i]->allocated.versions.count > 0)
			__builtin_prefetch(&nodes[i]->allocated.versions.items[nodes[i]->allocated.versions.count - 1]);
	}
}

static int restore_batch(struct state *state, struct batch *batch, struct error *err)
{
	prefetch_for_tasks(state, batch);
	int r = 0;
	ARRAY_EACH(each, batch) {
		r = r ?: kinds[each->kind].restore(state, each->record, err);
		schema_free(kinds[each->kind].schema, each->record);
	}
	batch->count = 0;
	return r;
}

/* Returns how much of `input` was whole records, or -errno. */
static ssize_t restore_records(struct state_loader *loader, struct bytes input, struct error *err)
{
	size_t at = 0;
	if (!loader->has_format) {
		if (input.size < FORMAT_SIZE)
			return 0;
		int r = format_check("the snapshot", load_u32(input.data), SNAPSHOT_FORMAT, err);
		if (r < 0)
			return r;
		loader->has_format = true;
		at = FORMAT_SIZE;
	}
	struct batch batch = { 0 };
	int r = 0;
	while (r == 0 && input.size - at >= RECORD_HEAD_SIZE) {
		uint8_t kind = input.data[at];
		struct bytes packed = { input.data + at + RECORD_HEAD_SIZE, load_u32(input.data + at + 1) };
		if (packed.size > input.size - at - RECORD_HEAD_SIZE)
			break;
		r = unpack_record(&loader->state, kind, packed, &batch, err);
		if (r == 0 && (kind != RECORD_TASK || batch.count == RECORDS_A_BATCH))
			r = restore_batch(&loader->state, &batch, err);
		at += RECORD_HEAD_SIZE + packed.size;
	}
	/* The batch precedes a record that could not be unpacked, so a fault in it is the one to name. */
	r = restore_batch(&loader->state, &batch, err) ?: r;
	return r < 0 ? error_prefix(err, r, "the snapshot cannot be read") : (ssize_t)at;
}

int state_loader_add(struct state_loader *loader, struct bytes piece, bool is_last, struct error *err)
{
	struct buffer *unread = &loader->unread;
	bool continues = unread->size > 0;
	if (continues)
		buffer_add(unread, piece.data, piece.size);
	ssize_t used = restore_records(loader, continues ? buffer_view(unread) : piece, err);
	if (used < 0)
		return (int)used;
	if (continues)
		buffer_drop_front(unread, (size_t)used);
	else if ((size_t)used < piece.size)
		buffer_add(unread, piece.data + used, piece.size - (size_t)used);
	if (is_last && (unread->size > 0 || !loader->has_format))
		return error_set(err, -EBADMSG, "the snapshot is cut short");
	return 0;
}

void state_loader_swap(struct state_loader *loader, struct state *state, uint64_t index)
{
	struct state old = *state;
	*state = loader->state;
	state->index = index;
	state->observer = old.observer;
	state->revision = state->common_revision = old.revision + 1;
	state->release_version = old.release_version;
	loader->state = old;
	loader->state.observer = (struct state_observer){ 0 };
	if (state->observer.replaced)
		state->observer.replaced(state->observer.data);
}

void state_loader_clear(struct state_loader *loader)
{
	state_clear(&loader->state);
	buffer_clear(&loader->unread);
	loader->has_format = false;
}

int state_restore(struct state *state, uint64_t index, struct bytes snapshot, struct error *err)
{
	AUTO(state_loader_clear) struct state_loader loader = { 0 };
	int r = state_loader_add(&loader, snapshot, true, err);
	if (r == 0)
		state_loader_swap(&loader, state, index);
	return r;
}
