#include "store/state/snapshot_format_1.h"

#include "store/state/documents.h"
#include "store/state/networks.h"
#include "store/state/volumes.h"

/* These two tables are released, and must never change. */
static const struct field format_1_cluster_fields[] = {
	FIELD_AS(format_1_cluster, 1, cluster.id, "id", KIND_ID),
	FIELD_AS(format_1_cluster, 2, cluster.version, "version", KIND_U32),
	FIELD_AS(format_1_cluster, 3, cluster.epoch, "epoch", KIND_U64),
	FIELD_AS(format_1_cluster, 4, cluster.settings, "settings", KIND_STRUCT, .schema = &cluster_settings_schema),
	FIELD_AS(format_1_cluster, 5, cluster.sealed_ca_key, "sealed_ca_key", KIND_BYTES),
	FIELD_AS(format_1_cluster, 6, cluster.sealed_worker_secret, "sealed_worker_secret", KIND_BYTES),
	FIELD_AS(format_1_cluster, 7, cluster.sealed_manager_secret, "sealed_manager_secret", KIND_BYTES),
	FIELD(format_1_cluster, 8, contexts, KIND_STRUCT, .array = true, .schema = &context_schema),
	FIELD(format_1_cluster, 20, volumes, KIND_STRUCT, .array = true, .schema = &volume_schema),
};
static const struct schema format_1_cluster_schema = SCHEMA(format_1_cluster, format_1_cluster_fields);

static const struct field format_1_head_fields[] = {
	FIELD(format_1_head, 1, cluster, KIND_STRUCT, .schema = &format_1_cluster_schema),
	FIELD_AS(format_1_head, 2, rest.managers, "managers", KIND_STRUCT, .array = true,
		 .schema = &manager_record_schema),
	FIELD_AS(format_1_head, 3, rest.removed_managers, "removed_managers", KIND_ID, .array = true),
	FIELD_AS(format_1_head, 4, rest.generation, "generation", KIND_U64),
	FIELD(format_1_head, 5, documents, KIND_STRUCT, .array = true, .schema = &document_schema),
	FIELD_AS(format_1_head, 6, rest.events, "events", KIND_STRUCT, .array = true, .schema = &event_schema),
	FIELD_AS(format_1_head, 15, rest.age_ms, "age_ms", KIND_DURATION),
	FIELD(format_1_head, 20, networks, KIND_STRUCT, .array = true, .schema = &network_schema),
};
const struct schema format_1_head_schema = SCHEMA(format_1_head, format_1_head_fields);

struct format_1_head format_1_head_of(const struct state *state)
{
	struct format_1_head head = { .cluster.cluster = state->cluster, .rest = *state };
	OBJECTS_EACH(context, context, &state->contexts)
		ARRAY_PUSH(&head.cluster.contexts, *context);
	OBJECTS_EACH(volume, volume, &state->volumes)
		ARRAY_PUSH(&head.cluster.volumes, *volume);
	OBJECTS_EACH(document, document, &state->documents)
		ARRAY_PUSH(&head.documents, *document);
	OBJECTS_EACH(network, network, &state->networks)
		ARRAY_PUSH(&head.networks, *network);
	return head;
}

void format_1_head_return(struct format_1_head *head)
{
	array_clear(&head->cluster.contexts);
	array_clear(&head->cluster.volumes);
	array_clear(&head->documents);
	array_clear(&head->networks);
}

void format_1_head_take_objects(struct format_1_head *head, struct state *state)
{
	ARRAY_EACH(context, &head->cluster.contexts)
		objects_add(&state->contexts, &context_schema, &context->header);
	ARRAY_EACH(volume, &head->cluster.volumes)
		volumes_add(state, volume);
	ARRAY_EACH(document, &head->documents)
		documents_add(state, document);
	ARRAY_EACH(network, &head->networks)
		networks_add(state, network);
}
