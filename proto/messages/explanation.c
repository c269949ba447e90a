#include "proto/messages/explanation.h"

static const struct field explain_request_fields[] = {
	FIELD(explain_request, 1, service, KIND_STRING),
	FIELD(explain_request, 2, with_scenario, KIND_BOOL),
};
const struct schema explain_request_schema = SCHEMA(explain_request, explain_request_fields);

static const struct field rule_tally_fields[] = {
	FIELD(rule_tally, 1, rule, KIND_STRING),
	FIELD(rule_tally, 2, nodes, KIND_U32),
	FIELD(rule_tally, 3, reason, KIND_STRING),
};
const struct schema rule_tally_schema = SCHEMA(rule_tally, rule_tally_fields);

static const struct field refusal_fields[] = {
	FIELD(refusal, 1, node, KIND_STRING),
	FIELD(refusal, 2, reasons, KIND_STRING, .array = true),
};
const struct schema refusal_schema = SCHEMA(refusal, refusal_fields);

static const struct field named_score_fields[] = {
	FIELD(named_score, 1, name, KIND_STRING),
	FIELD(named_score, 2, score, KIND_U32),
	FIELD(named_score, 3, weight, KIND_U32),
};
const struct schema named_score_schema = SCHEMA(named_score, named_score_fields);

static const struct field candidate_fields[] = {
	FIELD(candidate, 1, node, KIND_STRING),
	FIELD(candidate, 2, recent_failures, KIND_U32),
	FIELD(candidate, 3, score, KIND_U32),
	FIELD(candidate, 4, scores, KIND_STRUCT, .array = true, .schema = &named_score_schema),
	FIELD(candidate, 5, service_tasks, KIND_U32),
	FIELD(candidate, 6, tasks, KIND_U32),
	FIELD(candidate, 7, notes, KIND_STRING, .array = true),
};
const struct schema candidate_schema = SCHEMA(candidate, candidate_fields);

static const struct field gang_explanation_fields[] = {
	FIELD(gang_explanation, 1, name, KIND_STRING, .since = CLUSTER_1_1),
	FIELD(gang_explanation, 2, size, KIND_U32, .since = CLUSTER_1_1),
	FIELD(gang_explanation, 3, needed, KIND_U32, .since = CLUSTER_1_1),
	FIELD(gang_explanation, 4, bound, KIND_U32, .since = CLUSTER_1_1),
	FIELD(gang_explanation, 5, fits, KIND_BOOL, .since = CLUSTER_1_1),
	FIELD(gang_explanation, 6, domain, KIND_STRING, .optional = true, .since = CLUSTER_1_1),
	FIELD(gang_explanation, 7, nodes, KIND_STRUCT, .array = true, .schema = &node_share_schema,
	      .since = CLUSTER_1_1),
	FIELD(gang_explanation, 8, message, KIND_STRING, .optional = true, .since = CLUSTER_1_1),
};
const struct schema gang_explanation_schema = SCHEMA(gang_explanation, gang_explanation_fields);

static const struct field explanation_fields[] = {
	FIELD(explanation, 1, service, KIND_STRING),
	FIELD(explanation, 2, waiting, KIND_U32),
	FIELD(explanation, 3, nodes, KIND_U32),
	FIELD(explanation, 4, feasible, KIND_U32),
	FIELD(explanation, 5, chosen, KIND_STRING, .optional = true),
	FIELD(explanation, 6, message, KIND_STRING, .optional = true),
	FIELD(explanation, 7, refused, KIND_STRUCT, .array = true, .schema = &rule_tally_schema),
	FIELD(explanation, 8, misses, KIND_STRUCT, .array = true, .schema = &refusal_schema),
	FIELD(explanation, 9, candidates, KIND_STRUCT, .array = true, .schema = &candidate_schema),
	FIELD(explanation, 10, preempts_on, KIND_STRING, .optional = true),
	FIELD(explanation, 11, victims, KIND_STRING, .array = true),
	FIELD(explanation, 20, gang, KIND_STRUCT, .optional = true, .schema = &gang_explanation_schema,
	      .since = CLUSTER_1_1),
	FIELD(explanation, 21, held, KIND_STRING, .optional = true, .since = CLUSTER_1_1),
};
const struct schema explanation_schema = SCHEMA(explanation, explanation_fields);

static const struct field field_change_fields[] = {
	FIELD(field_change, 1, field, KIND_STRING),
	FIELD(field_change, 2, from, KIND_STRING, .optional = true),
	FIELD(field_change, 3, to, KIND_STRING, .optional = true),
};
const struct schema field_change_schema = SCHEMA(field_change, field_change_fields);

static const struct field version_view_fields[] = {
	FIELD(version_view, 1, version, KIND_U32),
	FIELD_AS(version_view, 2, created_ms, "created", KIND_TIME),
	FIELD(version_view, 3, cause, KIND_ENUM, .names = version_cause_names),
	FIELD(version_view, 4, copy_of, KIND_U32, .optional = true),
	FIELD(version_view, 5, forced, KIND_BOOL),
	FIELD(version_view, 6, verdict, KIND_ENUM, .names = version_verdict_names),
	FIELD(version_view, 7, current, KIND_BOOL),
	FIELD(version_view, 8, running, KIND_U32),
	FIELD(version_view, 9, fields, KIND_STRUCT, .array = true, .schema = &field_change_schema),
};
const struct schema version_view_schema = SCHEMA(version_view, version_view_fields);

static const struct field node_share_fields[] = {
	FIELD(node_share, 1, node, KIND_STRING),
	FIELD(node_share, 2, tasks, KIND_U32),
};
const struct schema node_share_schema = SCHEMA(node_share, node_share_fields);

static const struct field service_preview_fields[] = {
	FIELD(service_preview, 1, name, KIND_STRING),
	FIELD(service_preview, 2, action, KIND_ENUM, .names = change_action_names),
	FIELD(service_preview, 3, fields, KIND_STRUCT, .array = true, .schema = &field_change_schema),
	FIELD(service_preview, 4, starts, KIND_STRUCT, .array = true, .schema = &node_share_schema),
	FIELD(service_preview, 5, stops, KIND_STRUCT, .array = true, .schema = &node_share_schema),
	FIELD(service_preview, 6, waiting, KIND_U32),
	FIELD(service_preview, 7, reason, KIND_STRING, .optional = true),
	FIELD(service_preview, 8, resizes, KIND_STRUCT, .array = true, .schema = &node_share_schema,
	      .since = CLUSTER_1_1),
};
const struct schema service_preview_schema = SCHEMA(service_preview, service_preview_fields);

static const struct field preview_fields[] = {
	FIELD(preview, 1, services, KIND_STRUCT, .array = true, .schema = &service_preview_schema),
	FIELD(preview, 2, warnings, KIND_STRING, .array = true),
	FIELD(preview, 3, index, KIND_U64),
};
const struct schema preview_schema = SCHEMA(preview, preview_fields);

static char *encode_value(const json_t *json)
{
	return json && !json_is_null(json) ? must_have(json_dumps(json, JSON_ENCODE_ANY | JSON_COMPACT)) : NULL;
}

static void add_differences(json_t *from, json_t *to, struct buffer *path, field_change_array *ret)
{
	if (json_equal(from, to))
		return;
	if (!json_is_object(from ? from : to) || !json_is_object(to ? to : from)) {
		*ARRAY_ADD(ret) =
			(struct field_change){ xstrdup(buffer_text(path)), encode_value(from), encode_value(to) };
		return;
	}
	json_auto_t *both = json_object();
	json_object_update(both, from);
	json_object_update(both, to);
	const char *key;
	json_t *unused;
	size_t path_size = path->size;
	json_object_foreach(both, key, unused) {
		buffer_separate(path, ".");
		buffer_add_text(path, key);
		add_differences(json_object_get(from, key), json_object_get(to, key), path, ret);
		buffer_truncate(path, path_size);
	}
}

void field_changes_add(json_t *from, json_t *to, field_change_array *ret)
{
	AUTO_BUFFER struct buffer path = { 0 };
	add_differences(from, to, &path, ret);
}
