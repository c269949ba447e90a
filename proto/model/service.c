/* Definitions, versions and the replicated record of a service. Specs are in service_spec.c. */
#include "proto/model/service.h"

#include "proto/model/task.h"

const struct enum_name service_mode_names[] = { { MODE_REPLICATED, "replicated" },
						{ MODE_GLOBAL, "global" },
						{ MODE_REPLICATED_JOB, "replicated-job" },
						{ MODE_GLOBAL_JOB, "global-job" },
						{ 0 } };

const struct enum_name endpoint_mode_names[] = {
	{ ENDPOINT_UNSTATED, "", .since = CLUSTER_1_1 },
	{ ENDPOINT_DEFAULT, "default", .since = CLUSTER_1_1 },
	{ ENDPOINT_VIP, "vip", .since = CLUSTER_1_1 },
	{ ENDPOINT_DNSRR, "dnsrr", .since = CLUSTER_1_1 },
	{ 0 },
};

static const struct field service_definition_fields[] = {
	FIELD(service_definition, 1, name, KIND_STRING),
	FIELD(service_definition, 2, mode, KIND_ENUM, .names = service_mode_names),
	FIELD(service_definition, 3, replicas, KIND_U32),
	FIELD(service_definition, 4, keep_replicas, KIND_BOOL),
	FIELD(service_definition, 5, spec, KIND_STRUCT, .schema = &service_spec_schema),
	FIELD(service_definition, 6, if_version, KIND_U32),
	FIELD(service_definition, 7, forced, KIND_BOOL),
	FIELD(service_definition, 8, label_sets, KIND_STRUCT, .optional = true, .schema = &label_sets_schema,
	      .since = CLUSTER_1_1, .advisory = true),
	FIELD(service_definition, 9, endpoint_mode, KIND_ENUM, .names = endpoint_mode_names, .since = CLUSTER_1_1,
	      .advisory = true),
	FIELD(service_definition, 20, image_digest, KIND_STRING, .optional = true, .since = CLUSTER_1_1),
	FIELD(service_definition, 21, looks_up_tag, KIND_BOOL, .since = CLUSTER_1_1, .advisory = true),
	FIELD_AS(service_definition, 22, keeps_digest, "resolve_image_never", KIND_BOOL, .since = CLUSTER_1_1),
	FIELD(service_definition, 40, docker, KIND_STRUCT, .optional = true, .schema = &docker_record_schema,
	      .since = CLUSTER_1_1, .advisory = true),
};
const struct schema service_definition_schema = SCHEMA(service_definition, service_definition_fields);

static const struct field service_version_fields[] = {
	FIELD(service_version, 1, number, KIND_U32),
	FIELD_AS(service_version, 2, created_ms, "created", KIND_TIME),
	FIELD(service_version, 3, spec, KIND_STRUCT, .schema = &service_spec_schema),
	FIELD(service_version, 4, cause, KIND_ENUM, .names = version_cause_names),
	FIELD(service_version, 5, copy_of, KIND_U32, .optional = true),
	FIELD(service_version, 6, forced, KIND_BOOL),
	FIELD(service_version, 7, verdict, KIND_ENUM, .names = version_verdict_names),
	FIELD(service_version, 10, image_digest, KIND_STRING, .optional = true),
	FIELD(service_version, 11, label_sets, KIND_STRUCT, .optional = true, .schema = &label_sets_schema,
	      .since = CLUSTER_1_1, .advisory = true),
	FIELD(service_version, 20, image_warning, KIND_STRING, .optional = true, .since = CLUSTER_1_1),
	FIELD(service_version, 40, docker, KIND_STRUCT, .optional = true, .schema = &docker_record_schema,
	      .since = CLUSTER_1_1, .advisory = true),
};
const struct schema service_version_schema = SCHEMA(service_version, service_version_fields);

static const struct field origin_fields[] = {
	FIELD(origin, 1, id, KIND_ID, .since = CLUSTER_1_1),
	FIELD(origin, 2, name, KIND_STRING, .since = CLUSTER_1_1),
	FIELD(origin, 3, slot, KIND_U32, .since = CLUSTER_1_1),
};
const struct schema origin_schema = SCHEMA(origin, origin_fields);

static const struct field planned_move_fields[] = {
	FIELD(planned_move, 1, task, KIND_ID, .since = CLUSTER_1_1),
	FIELD(planned_move, 2, node, KIND_ID, .since = CLUSTER_1_1),
	FIELD(planned_move, 3, held, KIND_STRUCT, .schema = &holdings_schema, .since = CLUSTER_1_1),
};
const struct schema planned_move_schema = SCHEMA(planned_move, planned_move_fields);

static const struct field service_fields[] = {
	FIELD(service, 1, id, KIND_ID),
	FIELD(service, 2, name, KIND_STRING),
	FIELD(service, 3, stack, KIND_STRING, .optional = true),
	FIELD(service, 4, mode, KIND_ENUM, .names = service_mode_names),
	FIELD(service, 5, replicas, KIND_U32),
	FIELD(service, 6, versions, KIND_STRUCT, .array = true, .schema = &service_version_schema),
	FIELD(service, 7, rollout, KIND_STRUCT, .schema = &rollout_schema),
	FIELD(service, 8, removed, KIND_BOOL),
	FIELD(service, 9, waiting_message, KIND_STRING, .optional = true),
	FIELD(service, 10, has_started, KIND_BOOL),
	FIELD(service, 11, index, KIND_U64),
	FIELD(service, 12, move_failure, KIND_STRING, .optional = true),
	FIELD(service, 13, waiting_reason, KIND_ENUM, .names = task_reason_names, .since = CLUSTER_1_1,
	      .advisory = true),
	FIELD(service, 14, endpoint_mode, KIND_ENUM, .names = endpoint_mode_names, .since = CLUSTER_1_1),
	FIELD(service, 15, virtual_ips, KIND_STRUCT, .array = true, .schema = &task_address_schema,
	      .since = CLUSTER_1_1),
	FIELD(service, 20, volume_labels, KIND_STRUCT, .array = true, .schema = &volume_labels_schema,
	      .since = CLUSTER_1_1),
	FIELD(service, 21, run, KIND_STRUCT, .schema = &job_run_schema, .since = CLUSTER_1_1),
	FIELD(service, 60, ranks, KIND_STRUCT, .schema = &gang_ranks_schema, .since = CLUSTER_1_1),
	FIELD(service, 30, origin, KIND_STRUCT, .optional = true, .schema = &origin_schema, .since = CLUSTER_1_1),
	FIELD(service, 35, shrinking, KIND_ID, .array = true, .since = CLUSTER_1_1),
	FIELD(service, 45, team, KIND_STRING, .optional = true, .since = CLUSTER_1_1),
	FIELD(service, 46, planned_moves, KIND_STRUCT, .array = true, .schema = &planned_move_schema,
	      .since = CLUSTER_1_1),
	FIELD(service, 47, room_made_for, KIND_ID, .array = true, .since = CLUSTER_1_1),
	OBJECT_LABELS(service),
	OBJECT_CREATED(service),
	OBJECT_UPDATED(service),
};
const struct schema service_schema = SCHEMA(service, service_fields);

void service_definition_init(struct service_definition *definition)
{
	*definition = (struct service_definition){
		.replicas = 1,
		.spec = { .stop_grace_ms = DEFAULT_STOP_GRACE_MS,
			  .restart.delay_ms = DEFAULT_RESTART_DELAY_MS,
			  .update = DEFAULT_UPDATE_POLICY,
			  .rollback = DEFAULT_UPDATE_POLICY,
			  .progress_deadline_ms = DEFAULT_PROGRESS_DEADLINE_MS },
	};
}

bool service_is_listed(const struct service *service)
{
	return !service->removed && !service->origin;
}

bool mode_is_global(int mode)
{
	return mode == MODE_GLOBAL || mode == MODE_GLOBAL_JOB;
}

bool mode_is_job(int mode)
{
	return mode == MODE_REPLICATED_JOB || mode == MODE_GLOBAL_JOB;
}

const struct service_version *service_current(const struct service *service)
{
	return &service->versions.items[service->versions.count - 1];
}

const struct service_spec *service_spec_of(const struct service *service, uint32_t version)
{
	ARRAY_EACH(each, &service->versions)
		if (each->number == version)
			return &each->spec;
	return NULL;
}

const struct service_version *service_last_good(const struct service *service)
{
	const struct service_version *current = service_current(service);
	for (const struct service_version *version = current; version-- > service->versions.items;)
		if (version->verdict == VERDICT_GOOD &&
		    (current->forced || !schema_equal(&service_spec_schema, &version->spec, &current->spec)))
			return version;
	return NULL;
}
