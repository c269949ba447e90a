/*
 * Raising the cluster's version. Each step derives the new version's records from the old one's. It runs inside
 * `apply`, and reads only what the old version's snapshots hold, so that every manager derives the same.
 */
#include "proto/base/text.h"
#include "proto/base/version.h"
#include "store/apply/apply.h"
#include "store/state/legacy_reasons.h"

static void complete_header(struct applying *applying, struct object *object, uint64_t updated_ms)
{
	object->updated_ms = updated_ms;
	object->index = object->index ?: applying->state->index;
	apply_stack_changed(applying, object->stack);
	struct stack_record *stack = state_stack_named(applying->state, text_or(object->stack, ""));
	if (stack)
		stack->created_ms = MIN(stack->created_ms, object->created_ms);
}

static void complete_service(struct applying *applying, struct service *service)
{
	service->created_ms = service->versions.items[0].created_ms;
	service->waiting_reason = legacy_reason_of(service->waiting_message);
	apply_service_labels(applying->state, service);
	complete_header(applying, &service->header, service_current(service)->created_ms);
}

static void complete_headers(struct applying *applying, const struct object_table *table)
{
	OBJECTS_EACH(object, object, table)
		complete_header(applying, object, object->created_ms);
}

/* Gives every object its whole header, every stack a record, and every message its reason code. */
static void migrate_to_1_1(struct applying *applying)
{
	struct state *state = applying->state;
	TABLE_EACH(service, state->services)
		complete_service(applying, &service->service);
	STATE_TASKS_EACH(task, state)
		task->task.reason = legacy_reason_of(task->task.message);
	TABLE_EACH(node, state->nodes)
		apply_stamp_new(applying, &node->node.header); /* when it joined was not recorded */
	apply_stamp_cluster(applying);
	complete_headers(applying, &state->documents);
	complete_headers(applying, &state->networks);
	complete_headers(applying, &state->volumes);
	complete_headers(applying, &state->contexts);
}

/* A version that only adds fields and commands needs no row. */
static void (*const migrations[CLUSTER_VERSION + 1])(struct applying *applying) = {
	[CLUSTER_1_1] = migrate_to_1_1,
};

int apply_version_raise(struct applying *applying, void *payload, struct error *err)
{
	const struct version_raise *raise = payload;
	struct state *state = applying->state;
	while (state->cluster.version < raise->version) {
		uint32_t version = ++state->cluster.version;
		if (migrations[version])
			migrations[version](applying);
		apply_event(applying, "cluster", "cluster",
			    "is at version %u, so its managers need Paddock %s or later", version,
			    version_first_release(version));
	}
	tables_cluster_changed(state);
	return 0;
}
